#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/segments/grouping.hpp"
#include "backends/cpu/strategies/records.hpp"
#include "backends/cpu/strategies/sorted_steps.hpp"
#include "backends/cpu/tally.hpp"
#include "backends/planned_steps.hpp"
#include "spec/planned_index.hpp"

// Orders the steps by dst row, stably. Each destination is then visited once, and the work can be
// cut evenly however skewed the dst rows are. A plan keeps that order for later calls.

namespace strew::cpu {
namespace {

constexpr int kMostDigitBits = 9;

void insertion_sort(Record* records, std::int64_t count, int low_bit) {
  for (std::int64_t i = 1; i < count; ++i) {
    const Record record = records[i];
    std::int64_t j = i;
    for (; j > 0 && records[j - 1] >> low_bit > record >> low_bit; --j) records[j] = records[j - 1];
    records[j] = record;
  }
}

void partition_by_digit(const Record* from, Record* to, std::int64_t count, int low_bit, int bits) {
  const Record mask = (Record{1} << bits) - 1;
  std::int64_t cursors[1 << kMostDigitBits];
  std::fill_n(cursors, mask + 1, 0);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) ++cursors[from[i] >> low_bit & mask];
  std::int64_t total = 0;
  for (Record digit = 0; digit <= mask; ++digit) total += std::exchange(cursors[digit], total);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) to[cursors[from[i] >> low_bit & mask]++] = from[i];
}

void sort_bucket(const RunContext& context, Range bucket, Range& spare) {
  Record* const home = context.scratch.records + bucket.begin;
  const std::int64_t count = bucket.size();
  const int low_bit = context.schedule.src_row_bits;
  const int bits = context.schedule.bucket_shift;
  if (bits == 0) return;
  const auto by_dst_row = [low_bit](Record record) { return record >> low_bit; };
  if (std::ranges::is_sorted(home, home + count, {}, by_dst_row)) return;
  if (count <= 24) return insertion_sort(home, count, low_bit);

  // A digit with more values than there are records would cost more to count than to move.
  const int widest = std::min<int>(kMostDigitBits, std::bit_width(static_cast<Record>(count)));
  const auto digit_bits = static_cast<int>(ceil_div(bits, ceil_div(bits, widest)));
  Record* from = home;
  // A bucket's own share of the spare records would be cold, so reuse an earlier one's.
  if (count > spare.size()) spare = bucket;
  Record* to = context.scratch.spare_records + spare.begin;
  for (int done = 0; done < bits; done += digit_bits) {
    partition_by_digit(from, to, count, low_bit + done, std::min(digit_bits, bits - done));
    std::swap(from, to);
    tally(context.counters, &Counters::steps_partitioned, count);
  }
  if (from != home) std::copy_n(from, count, home);
}

// Returns the number of records.
std::int64_t sort_buckets(const RunContext& context, Range filled) {
  const Schedule& schedule = context.schedule;
  const std::int64_t parts = std::min<std::int64_t>(filled.size(), 8 * schedule.workers.count());
  schedule.workers.run(parts, [&](int, std::int64_t part) {
    const Range buckets = filled.part(part, parts);
    Range spare;
    for (std::int64_t bucket = buckets.begin; bucket < buckets.end; ++bucket)
      sort_bucket(context, bucket_records(context, bucket), spare);
  });
  return context.scratch.bucket_ends[filled.end - 1];
}

// A place in the sorted steps between two runs, and a dst row between theirs.
struct Cut {
  std::int64_t record;
  std::int64_t dst_row;
};

// Where about `work` is done: each step counts for one, and so does each row of `x` that is copied.
Cut cut_after(const RunContext& context, const Records& records, std::int64_t total,
              std::int64_t work) {
  const auto dst_row_of = [&](std::int64_t i) {
    return static_cast<std::int64_t>(records.data[i] >> records.src_row_bits);
  };
  const auto first_not = [&](std::int64_t from, auto holds) {
    const auto is_before = [&](const Record& record) { return holds(&record - records.data); };
    return std::partition_point(records.data + from, records.data + total, is_before) -
           records.data;
  };
  std::int64_t place = work;
  if (context.schedule.fuses_copy)
    place = first_not(0, [&](auto i) { return i + dst_row_of(i) < work; });
  const std::int64_t last_dst_row = place == 0 ? -1 : dst_row_of(place - 1);
  place = first_not(place, [&](auto i) { return dst_row_of(i) == last_dst_row; });
  return {place, std::clamp(work - place, last_dst_row + 1,
                            place < total ? dst_row_of(place) : INT64_MAX)};
}

void scatter_sorted(const RunContext& context, const Records& records, std::int64_t total) {
  const Schedule& schedule = context.schedule;
  const Range work{0, total + (schedule.fuses_copy ? context.nest.dst_rows.count : 0)};
  schedule.workers.run(schedule.sorted_parts, [&](int worker, std::int64_t part) {
    const Range even = work.part(part, schedule.sorted_parts);
    const Cut first = cut_after(context, records, total, even.begin);
    const Cut end = cut_after(context, records, total, even.end);
    if (schedule.fuses_copy) copy_dst_rows(context, {first.dst_row, end.dst_row});
    scatter_records(context, records, {first.record, end.record},
                    {worker, all_dst_rows(context), whole_window(context.nest)});
  });
}

// An ascending index of int64 with no odd entry needs no sort, and no records besides itself.
bool keep_ascending(const RunContext& context, SortedSteps& sorted) {
  const Component& ids = context.problem.components[0];
  if (std::ssize(sorted.offsets) != ids.rule.extent + 1 || ids.index.dtype != DType::int64)
    return false;
  return segments::find_runs({bytes_of(ids.index), sizeof(std::int64_t), context.nest.step_count(),
                              ids.rule, context.kernels, context.counters, context.refused},
                             context.schedule.workers, sorted.offsets.data());
}

void list_runs(SortedSteps& sorted) {
  const Record mask = (Record{1} << sorted.src_row_bits) - 1;
  const std::int64_t count = std::ssize(sorted.records);
  std::ranges::fill(sorted.offsets, 0);
  sorted.order.resize(count + kListPadding);
  bool is_in_order = true;
  for (std::int64_t i = 0; i < count; ++i) {
    ++sorted.offsets[(sorted.records[i] >> sorted.src_row_bits) + 1];
    sorted.order[i] = static_cast<std::uint32_t>(sorted.records[i] & mask);
    is_in_order = is_in_order && sorted.order[i] == i;
  }
  std::partial_sum(sorted.offsets.begin(), sorted.offsets.end(), sorted.offsets.begin());
  if (is_in_order) sorted.order = std::vector<std::uint32_t>();
}

}  // namespace

void run_sort(const RunContext& context) {
  for_each_slab(context, [&](const Buckets& buckets) {
    scatter_sorted(context, partitioned_records(context), sort_buckets(context, buckets.numbers));
  });
}

std::unique_ptr<const Grouping> keep_sorted_steps(const RunContext& context) {
  const std::int64_t steps = context.nest.step_count();
  const std::int64_t dst_rows = context.nest.dst_rows.count;
  auto sorted = std::make_unique<SortedSteps>();
  if (context.problem.components.size() == 1 && dst_rows <= 2 * steps && steps < UINT32_MAX)
    sorted->offsets.resize(dst_rows + 1);
  sorted->index_is_records = keep_ascending(context, *sorted);
  if (sorted->index_is_records) return sorted;
  radix_partition(context, {0, steps});
  if (context.refused) return nullptr;
  const std::int64_t count = sort_buckets(context, all_buckets(context).numbers);
  sorted->records.assign(context.scratch.records, context.scratch.records + count);
  sorted->src_row_bits = context.schedule.src_row_bits;
  if (!sorted->offsets.empty()) list_runs(*sorted);
  return sorted;
}

void run_planned(const RunContext& context) {
  const LoopNest& nest = context.nest;
  const auto& sorted = static_cast<const SortedSteps&>(*context.problem.plan->grouping);
  if (!context.schedule.fuses_copy) context.copy_x();
  scatter_sorted(
      context,
      {sorted.index_is_records ? static_cast<const Record*>(context.problem.plan->indices.data)
                               : sorted.records.data(),
       sorted.src_row_bits,
       {nest.first_dst_row, flat_dst_row_stride(context.problem, nest).value_or(0)},
       {nest.first_src_row, nest.steps[0].src_row_stride},
       sorted.index_is_records},
      sorted.index_is_records ? nest.step_count() : std::ssize(sorted.records));
}

}  // namespace strew::cpu
