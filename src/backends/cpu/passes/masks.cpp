#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <vector>

#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/range.hpp"
#include "backends/cpu/threads/workers.hpp"
#include "backends/mask_reader.hpp"
#include "base/layout.hpp"

// A mask is read once, into bits, and its true entries are counted block by block. The counts tell
// each block where its values lie, so that threads can take any blocks, and how dense it is.
// A single value needs no such place, so `blend` can use each block's bits at once.

namespace strew::cpu {
namespace {

constexpr std::int64_t kBlockWords = 16;
constexpr std::int64_t kBlockEntries = kBlockWords * kWordBits;
constexpr double kNanosecondsPerByte = 0.03;
constexpr double kNanosecondsPerEntry = 1;

// Turns row-major positions that do not decrease into the dot product of coordinates and weights.
class Offsets {
 public:
  Offsets(const Dims& shape, const Dims& weights) : shape_(shape), weights_(weights) {
    merge_axes(shape_, {&weights_, 1});
    at_ = Dims::filled(shape_.size(), 0);
    row_length_ = shape_.back();
    step_ = weights_.back();
  }

  std::int64_t of(std::int64_t position) {
    if (position - row_start_ >= row_length_) move_to(position);
    return row_offset_ + (position - row_start_) * step_;
  }

  /// How many positions, from the one last given to `of`, are `step()` apart.
  [[nodiscard]] std::int64_t left_in_row(std::int64_t position) const {
    return row_start_ + row_length_ - position;
  }
  [[nodiscard]] std::int64_t step() const { return step_; }

 private:
  void move_to(std::int64_t position) {
    const std::int64_t past = position - row_start_;
    std::int64_t carry = past < 2 * row_length_ ? 1 : past / row_length_;
    row_start_ += carry * row_length_;
    for (int axis = shape_.size() - 2; carry > 0; --axis) {
      std::int64_t next = at_[axis] + carry;
      carry = next < shape_[axis] ? 0 : next / shape_[axis];
      next -= carry * shape_[axis];
      row_offset_ += (next - at_[axis]) * weights_[axis];
      at_[axis] = next;
    }
  }

  Dims shape_;
  Dims weights_;
  Dims at_;
  std::int64_t row_length_;
  std::int64_t step_;
  std::int64_t row_start_ = 0;
  std::int64_t row_offset_ = 0;
};

struct Block {
  const std::uint64_t* words;
  Range entries;
  /// The numbers of its true entries among all.
  Range values;
  /// Whether it is whole, and the values that a kernel may touch beyond its own are this thread's.
  bool has_room;

  [[nodiscard]] bool is_full() const { return values.size() == entries.size(); }

  /// Whether vectors, which touch every item, are safe and beat a loop over the true entries.
  [[nodiscard]] bool suits_kernel(std::int64_t item_bytes) const {
    return has_room && values.size() >= 8 * item_bytes;
  }

  /// Calls `visit(entry)` for each true one, in order.
  template <class Visit>
  STREW_INLINE void for_each_true(Visit visit) const {
    // A branch on each word of a sparse mask would often be mispredicted.
    std::uint32_t occupied = 0;
#pragma GCC unroll 16
    for (int i = 0; i < kBlockWords; ++i) occupied |= (words[i] != 0 ? 1U : 0U) << i;
    for (; occupied != 0; occupied &= occupied - 1) {
      const int i = std::countr_zero(occupied);
      const std::int64_t first = entries.begin + i * kWordBits;
      for (std::uint64_t word = words[i]; word != 0; word &= word - 1) {
        visit(first + std::countr_zero(word));
      }
    }
  }
};

// Calls `visit(copy)`, where `copy(to, from)` moves `bytes` with no branch on their number.
template <std::int64_t Piece = 32, class Visit>
void with_copy_of(std::int64_t bytes, Visit visit) {
  if (bytes == Piece) {
    visit([](std::byte* to, const std::byte* from) { std::memcpy(to, from, Piece); });
  } else if (bytes > 2 * Piece) {
    visit([=](std::byte* to, const std::byte* from) { std::memcpy(to, from, bytes); });
  } else if (bytes > Piece) {
    visit([last = bytes - Piece](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, Piece);
      std::memcpy(to + last, from + last, Piece);
    });
  } else if constexpr (Piece > 1) {
    with_copy_of<Piece / 2>(bytes, visit);
  }
}

class HostMask final : public MaskReader {
 public:
  HostMask(const View& mask, const Options& options)
      : mask_(mask),
        entries_(element_count(mask.shape)),
        blocks_(ceil_div(entries_, kBlockEntries)),
        options_(options),
        kernels_(mask_kernels_for(isa_of(options.tuning))) {}

  std::int64_t pack() override {
    words_ = std::make_unique_for_overwrite<std::uint64_t[]>(blocks_ * kBlockWords);
    starts_.assign(blocks_ + 1, 0);
    if (entries_ == 0) return 0;
    const Offsets layout(mask_.shape, mask_.strides);
    in_parts(nanoseconds_to_pack(layout), [&](Range blocks) {
      Offsets offsets = layout;
      for (std::int64_t b = blocks.begin; b < blocks.end; ++b) {
        starts_[b + 1] = pack_block(&words_[b * kBlockWords], entries_of(b), offsets);
      }
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    return count();
  }

  void locate(std::int64_t* offsets, const Dims& weights, std::int64_t origin) const override {
    if (count() == 0) return;
    const Offsets layout(mask_.shape, weights);
    const bool is_linear = layout.left_in_row(0) == entries_;
    in_parts(kNanosecondsPerEntry * static_cast<double>(count()), [&](Range blocks) {
      Offsets own = layout;
      for_each_block(blocks, [&](const Block& block) {
        std::int64_t* to = offsets + block.values.begin;
        if (!is_linear) {
          return block.for_each_true([&](std::int64_t i) { *to++ = origin + own.of(i); });
        }
        block.for_each_true(
            [&to, origin, step = own.step()](std::int64_t i) { *to++ = origin + i * step; });
      });
    });
  }

  void compress(void* values, const void* x, std::int64_t bytes) const override {
    const auto kernel = kernels_of(bytes).compress;
    const auto* items = static_cast<const std::byte*>(x);
    move_blocks(bytes, false, [=, this](const Block& block) {
      if (block.values.empty()) return;
      std::byte* to = static_cast<std::byte*>(values) + block.values.begin * bytes;
      const std::byte* from = items + block.entries.begin * bytes;
      if (block.is_full()) {
        std::memcpy(to, from, block.entries.size() * bytes);
      } else if (kernel != nullptr && block.suits_kernel(bytes)) {
        kernel(to, from, block.words, kBlockWords);
        note_vectors(block);
      } else {
        with_copy_of(bytes, [=](auto copy) {
          block.for_each_true([=, next = to](std::int64_t i) mutable {
            copy(next, items + i * bytes);
            next += bytes;
          });
        });
      }
    });
  }

  void expand(void* out, const void* x, const void* values, std::int64_t bytes) const override {
    const Merge merge(out, x, values, bytes, bytes, kernels_of(bytes).expand);
    move_blocks(bytes, out != x, [&](const Block& block) { merge_block(block, merge); });
  }

  void blend(void* out, const void* x, const void* item, std::int64_t bytes) const override {
    const Merge merge(out, x, item, 0, bytes, kernels_of(bytes).blend);
    if (words_ != nullptr) {
      return move_blocks(bytes, out != x, [&](const Block& block) { merge_block(block, merge); });
    }
    if (entries_ == 0) return;
    const Offsets layout(mask_.shape, mask_.strides);
    const double moving = kNanosecondsPerByte * static_cast<double>(entries_ * bytes);
    in_parts(nanoseconds_to_pack(layout) + moving, [&](Range blocks) {
      Offsets offsets = layout;
      std::array<std::uint64_t, kBlockWords> words;
      for (std::int64_t b = blocks.begin; b < blocks.end; ++b) {
        const Range entries = entries_of(b);
        const Range values{0, pack_block(words.data(), entries, offsets)};
        merge_block({words.data(), entries, values, entries.size() == kBlockEntries}, merge);
      }
    });
  }

 private:
  struct Merge {
    Merge(void* to, const void* old, const void* first, std::int64_t step, std::int64_t item_bytes,
          ItemKernels::Merge vectors)
        : out(static_cast<std::byte*>(to)),
          x(static_cast<const std::byte*>(old)),
          values(static_cast<const std::byte*>(first)),
          stride(step),
          bytes(item_bytes),
          kernel(vectors) {}

    std::byte* out;
    const std::byte* x;
    const std::byte* values;
    /// From one value to the next: `bytes`, or 0.
    std::int64_t stride;
    std::int64_t bytes;
    ItemKernels::Merge kernel;
  };

  [[nodiscard]] std::int64_t count() const { return starts_.back(); }

  [[nodiscard]] Range entries_of(std::int64_t block) const {
    return {block * kBlockEntries, std::min((block + 1) * kBlockEntries, entries_)};
  }

  [[nodiscard]] double nanoseconds_to_pack(const Offsets& layout) const {
    return (layout.step() == 1 ? kNanosecondsPerByte : kNanosecondsPerEntry) *
           static_cast<double>(entries_);
  }

  // Returns the number of true entries.
  std::int64_t pack_block(std::uint64_t* words, Range entries, Offsets& offsets) const {
    const std::byte* first = bytes_of(mask_) + offsets.of(entries.begin);
    const std::int64_t step = offsets.step();
    if (step == 1 && offsets.left_in_row(entries.begin) >= kBlockEntries) {
      return kernels_.pack(words, first, kBlockWords);
    }
    std::array<std::byte, kBlockEntries> gathered;
    std::byte* to = gathered.data();
    for (std::int64_t entry = entries.begin; entry < entries.end;) {
      const std::byte* from = bytes_of(mask_) + offsets.of(entry);
      const std::int64_t run = std::min(offsets.left_in_row(entry), entries.end - entry);
      if (step == 1) {
        std::memcpy(to, from, run);
      } else {
        for (std::int64_t i = 0; i < run; ++i) to[i] = from[i * step];
      }
      to += run;
      entry += run;
    }
    std::memset(to, 0, kBlockEntries - entries.size());
    return kernels_.pack(words, gathered.data(), kBlockWords);
  }

  void merge_block(const Block& block, const Merge& merge) const {
    const std::int64_t bytes = merge.bytes;
    const std::int64_t offset = block.entries.begin * bytes;
    const std::byte* from = merge.values + block.values.begin * merge.stride;
    if (block.is_full() && merge.stride != 0) {
      std::memcpy(merge.out + offset, from, block.entries.size() * bytes);
    } else if (merge.kernel != nullptr && block.suits_kernel(bytes)) {
      merge.kernel(merge.out + offset, merge.x + offset, from, block.words, kBlockWords);
      note_vectors(block);
    } else {
      if (merge.out != merge.x) {
        std::memcpy(merge.out + offset, merge.x + offset, block.entries.size() * bytes);
      }
      if (block.values.empty()) return;
      with_copy_of(bytes, [&](auto copy) {
        block.for_each_true(
            [=, out = merge.out, stride = merge.stride, next = from](std::int64_t i) mutable {
              copy(out + i * bytes, next);
              next += stride;
            });
      });
    }
  }

  [[nodiscard]] ItemKernels kernels_of(std::int64_t item_bytes) const {
    const auto bytes = static_cast<std::uint64_t>(item_bytes);
    if (!std::has_single_bit(bytes) || bytes > 16) return {};
    return kernels_.items[std::countr_zero(bytes)];
  }

  void note_vectors(const Block& block) const {
    if (Counters* counters = options_.tuning.counters) {
      counters->vector_elements += block.values.size();
    }
  }

  void in_parts(double nanoseconds, FunctionRef<void(Range)> task) const {
    const Workers workers(options_, nanoseconds, blocks_);
    const std::int64_t parts = workers.count() == 1 ? 1 : workers.count() * kPartsPerThread;
    workers.run(parts, [&](int /*worker*/, std::int64_t part) {
      task(Range{0, blocks_}.part(part, parts));
    });
  }

  template <class Visit>
  void for_each_block(Range blocks, Visit visit) const {
    const std::int64_t last_with_room = starts_[blocks.end] - ItemKernels::kSpareItems;
    for (std::int64_t b = blocks.begin; b < blocks.end; ++b) {
      // The last block has no values beyond its own, so one with room is whole.
      visit(Block{&words_[b * kBlockWords],
                  entries_of(b),
                  {starts_[b], starts_[b + 1]},
                  starts_[b + 1] <= last_with_room});
    }
  }

  template <class Visit>
  void move_blocks(std::int64_t item_bytes, bool copies_all, Visit visit) const {
    const std::int64_t all = entries_ * item_bytes;
    const std::int64_t touched =
        copies_all ? all : std::min(all, count() * (item_bytes + kLineBytes));
    // A line that is fetched alone costs several of those that stream.
    const double per_byte = kNanosecondsPerByte * (touched < all ? 8 : 2);
    in_parts(per_byte * static_cast<double>(touched),
             [&](Range blocks) { for_each_block(blocks, visit); });
  }

  View mask_;
  std::int64_t entries_;
  std::int64_t blocks_;
  Options options_;
  const MaskKernels& kernels_;
  std::unique_ptr<std::uint64_t[]> words_;
  /// The number of true entries before each block, and in all.
  std::vector<std::int64_t> starts_;
};

}  // namespace

std::shared_ptr<MaskReader> HostBackend::mask_reader(const View& mask,
                                                     const Options& options) const {
  return std::make_shared<HostMask>(mask, options);
}

}  // namespace strew::cpu
