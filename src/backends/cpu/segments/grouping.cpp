#include "backends/cpu/segments/grouping.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "backends/cpu/tally.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "spec/pointers.hpp"

namespace strew::cpu::segments {
namespace {

// Returns whether they ascend from 0 or more to `steps` or less.
template <class Offset>
bool copy_as(const View& given, std::int64_t steps, std::int64_t* offsets) {
  const std::byte* first = bytes_of(given);
  const std::int64_t stride = given.strides[0];
  std::int64_t previous = 0;
  bool ascends = true;
#pragma GCC unroll 4
  for (std::int64_t i = 0, count = given.shape[0]; i < count; ++i) {
    const std::int64_t offset = read_as<Offset>(first + i * stride);
    ascends &= offset >= previous;
    offsets[i] = previous = offset;
  }
  return ascends && previous <= steps;
}

// Calls `visit(slots, steps, count)` for the steps that land, a block at a time.
template <class Visit>
void for_each_landed(const IdSource& source, Range steps, Visit visit) {
  const Ids ids(source);
  SelectedList slots{};
  SelectedList list;
  steps.for_each_piece(kMostSelected, [&](Range some) {
    const StepList landed = ids.select(some, {0, source.rule.extent}, slots.data(), list.data());
    visit(slots.data(), list.data(), landed.count);
  });
}

}  // namespace

Range segments_of_part(FunctionRef<std::int64_t(std::int64_t)> offset_of, std::int64_t segments,
                       std::int64_t part, std::int64_t parts) {
  const auto first_after = [&](std::int64_t work) {
    const auto is_short = [&](std::int64_t segment) { return offset_of(segment) + segment < work; };
    const auto all = std::views::iota(std::int64_t{0}, segments);
    return static_cast<std::int64_t>(std::ranges::partition_point(all, is_short) - all.begin());
  };
  const Range work = Range{offset_of(0), offset_of(segments) + segments}.part(part, parts);
  return {first_after(work.begin), first_after(work.end)};
}

bool are_sorted(const IdSource& source, const Workers& workers) {
  const Ids ids(source);
  if (ids.at(0) < 0 || ids.at(source.steps - 1) < 0) return false;
  std::atomic<bool> ascend = true;
  const std::int64_t parts = std::int64_t{workers.count()} * 2;
  workers.run(parts, [&](int, std::int64_t part) {
    const Range pairs = Range{0, source.steps - 1}.part(part, parts);
    if (!source.kernels.segments->ascend[ids.kernel()](ids.span({pairs.begin, pairs.end + 1})))
      ascend = false;
  });
  tally(source.counters, &Counters::steps_resolved, source.steps);
  return ascend;
}

void check_ids(const IdSource& source, const Workers& workers) {
  const Ids ids(source);
  workers.run(workers.count(), [&](int, std::int64_t part) {
    SelectedList unused;
    Range{0, source.steps}
        .part(part, workers.count())
        .for_each_piece(kMostSelected, [&](Range steps) {
          ids.select(steps, {0, 1}, unused.data(), unused.data());
        });
  });
}

void copy_offsets(const View& given, std::int64_t steps, std::int64_t* offsets) {
  const auto copy = given.dtype == DType::int32 ? copy_as<std::int32_t> : copy_as<std::int64_t>;
  if (copy(given, steps, offsets)) return;
  check_pointers(given, steps, "indptr");
  fail_index("indptr changed while the call was reading it");
}

bool find_runs(const IdSource& source, const Workers& workers, std::int64_t* offsets) {
  constexpr std::int64_t kMostParts = 256;
  const Ids ids(source);
  if (!ids.is_plain()) return false;
  const Range steps{0, source.steps};
  const std::int64_t parts =
      std::min({steps.size(), std::int64_t{workers.count()} * 2, kMostParts});
  // Once these ascend, no two parts write the same entry.
  std::array<std::int64_t, kMostParts + 1> last_ids;
  last_ids[0] = -1;
  for (std::int64_t part = 0; part < parts; ++part) {
    last_ids[part + 1] = ids.at(steps.part(part, parts).end - 1);
    if (last_ids[part + 1] < std::max<std::int64_t>(last_ids[part], 0)) return false;
  }
  std::atomic<bool> is_sorted = true;
  workers.run(parts, [&](int, std::int64_t part) {
    if (!source.kernels.segments->find_runs[ids.kernel()](
            offsets, ids.span(steps.part(part, parts)), last_ids[part], last_ids[part + 1]))
      is_sorted = false;
  });
  std::fill(offsets + last_ids[parts] + 1, offsets + source.rule.extent + 1, steps.end);
  tally(source.counters, &Counters::steps_resolved, steps.size());
  return is_sorted;
}

void sort_steps(const IdSource& source, const Workers& workers, std::int64_t chunks,
                std::uint32_t* cursors, std::int64_t* offsets, std::uint32_t* order) {
  const std::int64_t ahead = kMostPairsAhead / 8;
  const Range steps{0, source.steps};
  const std::int64_t segments = source.rule.extent;
  workers.run(chunks, [&](int, std::int64_t chunk) {
    std::uint32_t* counts = cursors + chunk * segments;
    std::fill_n(counts, segments, 0);
    for_each_landed(source, steps.part(chunk, chunks), [=](auto* slots, auto*, auto count) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) ++counts[slots[i]];
    });
  });
  if (source.refused) return;

  // Summing by segment, and within it by chunk, is what keeps the steps in order.
  std::uint32_t total = 0;
  for (std::int64_t segment = 0; segment < segments; ++segment) {
    offsets[segment] = total;
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk)
      total += std::exchange(cursors[chunk * segments + segment], total);
  }
  offsets[segments] = total;

  workers.run(chunks, [&](int, std::int64_t chunk) {
    std::uint32_t* own = cursors + chunk * segments;
    for_each_landed(source, steps.part(chunk, chunks), [=](auto* slots, auto* list, auto count) {
    // The places first, so that their lines can be asked for before they are written.
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) slots[i] = own[slots[i]]++;
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) {
        __builtin_prefetch(order + slots[i + ahead], 1);
        order[slots[i]] = list[i];
      }
    });
  });
  tally(source.counters, &Counters::steps_partitioned, total);
}

}  // namespace strew::cpu::segments
