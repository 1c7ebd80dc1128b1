#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "backends/cpu/kernels/integer_types.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/id_sort.hpp"
#include "backends/cpu/passes/traverse.hpp"
#include "backends/cpu/range.hpp"

// Ranks ids among the distinct ones: through a table if their range is narrow, and else by sorting.

namespace strew::cpu {
namespace {

using namespace ranking;

// Up to this many numbers in the range for each id, a table takes less time and memory than a sort.
constexpr std::int64_t kMostSlotsPerId = 4;
constexpr std::int64_t kMostSlots = std::numeric_limits<std::int32_t>::max();

// Below this an id stands for itself. A negative one is not, once it is extended to 64 bits.
Id plain_limit(const IdRule& rule) {
  return rule.bounded ? static_cast<Id>(rule.axis.extent) : Id{1} << 63U;
}

bool is_skipped(const std::byte* id, const IdRule& rule) {
  const IndexOutcome outcome = place_id(id, rule).outcome;
  return outcome == IndexOutcome::skipped || outcome == IndexOutcome::padding;
}

template <class Given>
STREW_INLINE Id read_id(const std::byte* address) {
  return static_cast<Id>(read_as<Given>(address));  // NOLINT(bugprone-signed-char-misuse)
}

// Writes the ids as `rule` places them, and returns their range, or nothing if one is refused.
template <class Given>
std::optional<IdRange> place_ids(Id* placed, const View& ids, const IdRule& rule,
                                 const Options& options) {
  std::atomic<bool> is_refused = false;
  std::atomic<Id> least = IdRange().least;
  std::atomic<Id> greatest = 0;
  for_each_span<1>(ids.shape, {ids.strides}, options, [&](const Span<1> span) {
    const std::byte* from = bytes_of(ids) + span.offsets[0];
    const Id limit = plain_limit(rule);
    IdRange range{least, greatest};
    Id* to = placed + span.position;
    for (const Id* end = to + span.count; to != end; ++to, from += span.strides[0]) {
      Id id = read_id<Given>(from);
      if (id >= limit) [[unlikely]] {
        const PlacedId by_rule = place_id(from, rule);
        if (by_rule.outcome == IndexOutcome::refused) {
          is_refused = true;
          return;
        }
        if (by_rule.outcome != IndexOutcome::inside) {
          *to = kSkipped;
          continue;
        }
        id = by_rule.id;
      }
      *to = id;
      range.include(id);
    }
    for (Id seen = least; range.least < seen && !least.compare_exchange_weak(seen, range.least);) {
    }
    for (Id seen = greatest;
         range.greatest > seen && !greatest.compare_exchange_weak(seen, range.greatest);) {
    }
  });
  if (is_refused) return std::nullopt;
  return IdRange{least, greatest};
}

bool suits_table(IdRange range, std::int64_t count) {
  const std::int64_t most = std::min(count * kMostSlotsPerId, kMostSlots);
  return !range.empty() && range.width() < static_cast<Id>(most);
}

// A range that is likely to hold all the ids that stand for themselves, and holds no other.
template <class Given>
IdRange guess_range(const std::byte* ids, std::int64_t count, const IdRule& rule) {
  const Id limit = plain_limit(rule);
  const std::int64_t samples = std::min<std::int64_t>(ceil_div(count, 16), 128);
  IdRange range;
  for (std::int64_t i = 0; i < samples; ++i) {
    const Id id = read_id<Given>(ids + Range{0, count}.sample(i, samples) * sizeof(Given));
    if (id < limit) range.include(id);
  }
  if (range.empty()) return range;
  const Id margin = std::max<Id>(range.width(), count) / 8;
  return {range.least - std::min(margin, range.least),
          std::min(range.greatest + margin, limit - 1)};
}

// Which numbers of a range occur among dense ids of type `Given`.
template <class Given>
class IdTable {
 public:
  IdTable(const std::byte* ids, std::int64_t count, IdRange range, const Options& options)
      : ids_(ids),
        count_(count),
        least_(range.least),
        slots_(range.width() + 1),
        words_(ceil_div(static_cast<std::int64_t>(slots_), kWordBits)),
        workers_(workers_for(count, options)),
        kernels_(mask_kernels_for(isa_of(options.tuning))),
        present_(words_),
        before_(workers_.count() + 1) {}

  /// Reads the ids. Fails if one lies outside the range, unless `is_skipped` says so of it.
  bool mark(FunctionRef<bool(const std::byte*)> is_skipped) {
    // Each thread marks bytes of its own, and together they take no more than 8 for each id.
    const std::int64_t pitch = words_ * kWordBits;
    const auto parts = std::clamp<std::int64_t>(8 * count_ / pitch, 1, workers_.count());
    const auto marks = std::make_unique_for_overwrite<std::byte[]>(parts * pitch);
    std::atomic<bool> is_outside = false;
    workers_.run(parts, [&](int /*worker*/, std::int64_t part) {
      std::fill_n(&marks[part * pitch], pitch, std::byte{0});
      if (!mark_some(&marks[part * pitch], Range{0, count_}.part(part, parts), is_skipped)) {
        is_outside = true;
      }
    });
    if (is_outside) return false;

    for_each_part(workers_, words_, [&](int part, std::int64_t begin, std::int64_t end) {
      std::byte* all = marks.get() + begin * kWordBits;
      for (std::int64_t other = 1; other < parts; ++other) {
        const std::byte* theirs = all + other * pitch;
        for (std::int64_t i = 0; i < (end - begin) * kWordBits; i += sizeof(Id)) {
          write_at(all + i, read_as<Id>(all + i) | read_as<Id>(theirs + i));
        }
      }
      before_[part + 1] = kernels_.pack(present_.data() + begin, all, end - begin);
    });
    std::partial_sum(before_.begin(), before_.end(), before_.begin());
    return true;
  }

  /// Writes the distinct ids, and returns their number.
  std::int64_t list(Id* sorted) const {
    for_each_slot(
        [sorted, least = least_](Id slot, std::int64_t rank) { sorted[rank] = least + slot; });
    return before_.back();
  }

  /// `ranks` may be the ids.
  void rank(Id* ranks) const {
    // Only the slots of ids are ever read, and one more for all that are skipped.
    const auto table = std::make_unique_for_overwrite<std::int32_t[]>(slots_ + 1);
    table[slots_] = -1;
    for_each_slot([rank_of = table.get()](Id slot, std::int64_t number) {
      rank_of[slot] = static_cast<std::int32_t>(number);
    });
    for_each_part(workers_, count_, [&](int /*part*/, std::int64_t begin, std::int64_t end) {
      look_up(ranks, table.get(), {begin, end});
    });
  }

 private:
  // These two loops work on copies of the fields, which their stores cannot change.

  bool mark_some(std::byte* marks, Range positions,
                 FunctionRef<bool(const std::byte*)> is_skipped) const {
    const Id least = least_;
    const Id slots = slots_;
    const std::byte* end = ids_ + positions.end * sizeof(Given);
#pragma GCC unroll 4
    for (auto* at = ids_ + positions.begin * sizeof(Given); at != end; at += sizeof(Given)) {
      if (const Id slot = read_id<Given>(at) - least; slot < slots) [[likely]] {
        marks[slot] = std::byte{1};
      } else if (!is_skipped(at)) {
        return false;
      }
    }
    return true;
  }

  void look_up(Id* ranks, const std::int32_t* table, Range positions) const {
    const Id least = least_;
    const Id slots = slots_;
    const std::byte* ids = ids_;
#pragma GCC unroll 4
    for (std::int64_t i = positions.begin; i < positions.end; ++i) {
      ranks[i] = table[std::min(read_id<Given>(ids + i * sizeof(Given)) - least, slots)];
    }
  }

  // Calls `visit(slot, rank)` for each that is marked.
  template <class Visit>
  void for_each_slot(Visit visit) const {
    for_each_part(workers_, words_, [&](int part, std::int64_t begin, std::int64_t end) {
      std::int64_t next = before_[part];
      for (std::int64_t word = begin; word < end; ++word) {
        for (std::uint64_t bits = present_[word]; bits != 0; bits &= bits - 1) {
          visit(word * kWordBits + std::countr_zero(bits), next++);
        }
      }
    });
  }

  const std::byte* ids_;
  std::int64_t count_;
  Id least_;
  Id slots_;
  std::int64_t words_;
  Workers workers_;
  const MaskKernels& kernels_;
  std::vector<std::uint64_t> present_;
  /// How many slots are marked before each worker's words, and in all.
  std::vector<std::int64_t> before_;
};

}  // namespace

std::optional<DistinctIds> HostBackend::find_distinct(const View& ids, const IdRule& rule,
                                                      const Options& options) const {
  const std::int64_t count = element_count(ids.shape);
  // Room for all ids to differ. Pages that are never written cost nothing.
  const View both(nullptr, DType::uint64, {2, count});
  const auto memory = keep(static_cast<std::size_t>(byte_count(both)), ids.device, nullptr);
  const std::span ranks(reinterpret_cast<Id*>(memory->data()), count);
  Id* sorted = ranks.data() + count;

  const auto found = [&](std::int64_t size) {
    return DistinctIds{memory, sorted, reinterpret_cast<std::int64_t*>(ranks.data()), size,
                       size == 0 ? 0 : sorted[size - 1]};
  };

  // A good guess at the range saves the pass that places the ids.
  const auto by_guess = [&]<class Given>(Given /*type*/) -> std::optional<DistinctIds> {
    const IdRange guess = guess_range<Given>(bytes_of(ids), count, rule);
    if (!suits_table(guess, count)) return std::nullopt;
    IdTable<Given> table(bytes_of(ids), count, guess, options);
    if (!table.mark([&](const std::byte* id) { return is_skipped(id, rule); })) return std::nullopt;
    DistinctIds distinct = found(table.list(sorted));
    if (distinct.size > 0 && std::cmp_less(distinct.largest, rule.unranked_limit)) {
      distinct.inverse = nullptr;
    } else {
      table.rank(ranks.data());
    }
    return distinct;
  };
  if (same_layout(ids, View(ids.data, ids.dtype, ids.shape))) {
    if (auto distinct = with_integer_type(ids.dtype, by_guess)) return distinct;
  }

  const std::optional<IdRange> range =
      with_integer_type(ids.dtype, [&]<class Given>(Given /*type*/) {
        return place_ids<Given>(ranks.data(), ids, rule, options);
      });
  if (!range) return std::nullopt;
  if (range->empty()) return found(0);
  if (!suits_table(*range, count)) {
    return found(rank_by_sorting(ranks, sorted, *range, *this, options));
  }
  IdTable<Id> table(memory->data(), count, *range, options);
  table.mark([](const std::byte* /*id*/) { return true; });
  table.rank(ranks.data());
  return found(table.list(sorted));
}

}  // namespace strew::cpu
