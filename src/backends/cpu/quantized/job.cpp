#include "backends/cpu/quantized/job.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "backends/cpu/copier.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/quantized/window.hpp"
#include "base/arena.hpp"
#include "base/layout.hpp"
#include "strew/names.hpp"

// One thread resolves a slab of steps to offsets, and then all share its rows. A window that slides
// is cut into steps, so two windows are identical or disjoint, and once the steps that a later one
// overwrites are dropped, the rest have no order.

namespace strew::cpu::quantized {
namespace {

constexpr std::size_t kFewestSlabSteps = 128;
constexpr std::size_t kMostSlabSteps = 4096;
constexpr double kNanosecondsPerElement = 0.25;

bool slides(const Problem& problem, int axis) {
  const auto moves = [&](const Component& c) { return c.target_axis == problem.walks[axis]; };
  return problem.values.shape[axis] > 1 && std::ranges::any_of(problem.components, moves);
}

Axes window_axes(const Problem& problem, bool sliding) {
  Axes axes;
  for (const int axis : problem.window) {
    if (slides(problem, axis) == sliding) axes.push_back(axis);
  }
  return axes;
}

// The index tuple that lies `step` places along `axis` from a position, as `locate` takes it.
class TupleLine : public TupleAt {
 public:
  TupleLine(const Problem& whole, const Dims& start, int axis) : TupleAt{whole, start} {
    for (int c = 0; c < depth(); ++c) {
      const Component& component = whole.components[c];
      const bool moves = axis != kNoAxis;
      lines_[c] = {{address_at(component.index, start), moves ? component.index.strides[axis] : 0},
                   TupleAt::offset(c),
                   moves && whole.walks[axis] == component.target_axis};
    }
  }

  [[nodiscard]] const void* address(int c) const { return lines_[c].indices[step]; }
  [[nodiscard]] std::int64_t offset(int c) const {
    return lines_[c].first_offset + (lines_[c].slides ? step : 0);
  }

  std::int64_t step = 0;

 private:
  struct Line {
    StridedArray indices;
    std::int64_t first_offset;
    bool slides;
  };

  // A cache has no more components.
  Line lines_[2];
};

class QuantizedJob final : public Job {
 public:
  QuantizedJob(const DeviceBackend& backend, const Problem& problem, const Options& options)
      : problem_(problem),
        isa_(isa_of(options.tuning)),
        axes_(problem.steps),
        window_(problem, window_axes(problem, false), quantize_kernels_for(isa_)) {
    if (problem.needs_copy()) copier_.emplace(backend, problem, options);
    if (problem.values.is_empty()) return;
    for (const int axis : window_axes(problem, true)) axes_.push_back(axis);
    for (const int axis : axes_) strides_.push_back(strides_along(problem, axis));
    // A sliding axis reaches the codes through its component's coordinate.
    for (int i = problem.steps.size(); i < axes_.size(); ++i) strides_[i][kCodes] = 0;
    steps_ = problem.count_of(axes_);
    const std::size_t fitting = options.scratch_limit / (2 * sizeof(Offsets));
    slab_ = std::min<std::int64_t>(
        steps_, static_cast<std::int64_t>(std::clamp(fitting, kFewestSlabSteps, kMostSlabSteps)));
    const std::int64_t rows = slab_ * window_.rows();
    workers_ = Workers(
        options, kNanosecondsPerElement * static_cast<double>(rows * window_.row_elements()), rows);
    workers_.start();
    if (workers_.count() > 1 && problem.direction == Direction::scatter)
      table_bits_ = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(slab_))) + 1;
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    Arena arena;
    static_cast<void>(carve(arena));
    return arena.used();
  }

  void describe(Explanation& explanation) const override {
    explanation.backend = "cpu";
    explanation.isa = name_of(isa_);
    explanation.strategy = name_of(Strategy::split);
    explanation.kernel = problem_.direction == Direction::scatter ? "quantize" : "dequantize";
    explanation.threads = std::max(workers_.count(), copier_ ? copier_->threads() : 1);
    explanation.row_elements = window_.row_elements();
  }

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* /*stream*/) const override {
    return strew::scan_index_errors(problem_);
  }

  void check(const Resources& resources) const override {
    if (!problem_.can_refuse()) return;
    if (steps_ == 0) return static_cast<void>(strew::scan_index_errors(problem_));
    Arena arena(resources.scratch);
    Offsets* offsets = carve(arena).offsets;
    Range{0, steps_}.for_each_piece(slab_, [&](Range slab) { resolve(slab, offsets); });
  }

  void run(const Resources& resources, bool checked) const override {
    // A single slab is resolved, and so checked, before anything is written.
    if (!checked && (steps_ == 0 || steps_ > slab_ || copier_)) check(resources);
    if (copier_) copier_->copy();
    Arena arena(resources.scratch);
    const Scratch scratch = carve(arena);
    Range{0, steps_}.for_each_piece(slab_, [&](Range slab) {
      resolve(slab, scratch.offsets);
      if (table_bits_ > 0) drop_overwritten(scratch, slab.size());
      const Range rows{0, slab.size() * window_.rows()};
      const std::int64_t parts =
          workers_.count() == 1 ? 1 : std::min(rows.size(), kPartsPerThread * workers_.count());
      workers_.run(parts, [&](int /*worker*/, std::int64_t part) {
        window_.move(scratch.offsets, slab.size(), rows.part(part, parts));
      });
    });
  }

 private:
  struct Scratch {
    Offsets* offsets;
    // A hash table of the steps that are kept, counted from 1.
    std::uint16_t* table;
  };

  Scratch carve(Arena& arena) const {
    return {arena.take<Offsets>(slab_),
            arena.take<std::uint16_t>(table_bits_ > 0 ? std::int64_t{1} << table_bits_ : 0)};
  }

  // Throws for an index that is refused.
  void resolve(Range slab, Offsets* offsets) const {
    const Dims& shape = problem_.values.shape;
    Dims position = Dims::filled(shape.size(), 0);
    std::int64_t rest = slab.begin;
    for (int i = axes_.size(); i-- > 0; rest /= shape[axes_[i]])
      position[axes_[i]] = rest % shape[axes_[i]];

    const int inner = axes_.empty() ? kNoAxis : axes_.back();
    const Offsets along = axes_.empty() ? Offsets{} : strides_.back();
    for (std::int64_t left = slab.size(); left > 0; advance(position, axes_, shape)) {
      Offsets first{};
      for (int i = 0; i < axes_.size(); ++i) {
        for (int t = 0; t < kTensors; ++t) first[t] += position[axes_[i]] * strides_[i][t];
      }
      const std::int64_t length =
          axes_.empty() ? 1 : std::min(left, shape[inner] - position[inner]);
      for (TupleLine tuple(problem_, position, inner); tuple.step < length; ++tuple.step) {
        std::int64_t codes = first[kCodes] + tuple.step * along[kCodes];
        const IndexOutcome outcome = locate(tuple, [&](int c, std::int64_t coordinate) {
          codes += coordinate * problem_.target.strides[problem_.components[c].target_axis];
        });
        if (outcome == IndexOutcome::refused) refuse_indices(problem_);
        const auto at = [&](Tensor t) { return first[t] + tuple.step * along[t]; };
        *offsets++ = {outcome == IndexOutcome::inside ? codes : kSkipped, at(kReals), at(kScale),
                      at(kZeroPoint)};
      }
      left -= length;
      if (!axes_.empty()) position[inner] += length - 1;
    }
  }

  void drop_overwritten(const Scratch& scratch, std::int64_t count) const {
    const std::uint64_t mask = (std::uint64_t{1} << table_bits_) - 1;
    std::fill_n(scratch.table, mask + 1, 0);
    for (std::int64_t step = count; step-- > 0;) {
      std::int64_t& codes = scratch.offsets[step][kCodes];
      if (codes == kSkipped) continue;
      std::uint64_t at =
          static_cast<std::uint64_t>(codes) * 0x9E3779B97F4A7C15 >> (64 - table_bits_);
      while (scratch.table[at] != 0 && scratch.offsets[scratch.table[at] - 1][kCodes] != codes)
        at = (at + 1) & mask;
      if (scratch.table[at] == 0) {
        scratch.table[at] = static_cast<std::uint16_t>(step + 1);
      } else {
        codes = kSkipped;
      }
    }
  }

  const Problem& problem_;
  const Isa isa_;
  // The problem's step axes, and then those on which its window slides.
  Axes axes_;
  InlineVector<Offsets, kMaxRank> strides_;
  Window window_;
  std::optional<Copier> copier_;
  std::int64_t steps_ = 0;
  std::int64_t slab_ = 0;
  Workers workers_;
  // 0 if the steps run in order, or only read.
  int table_bits_ = 0;
};

}  // namespace

std::unique_ptr<Job> prepare(const DeviceBackend& backend, const Problem& problem,
                             const Options& options) {
  return std::make_unique<QuantizedJob>(backend, problem, options);
}

}  // namespace strew::cpu::quantized
