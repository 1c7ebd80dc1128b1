#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "core/planned_index.hpp"
#include "cpu/records.hpp"
#include "cpu/steps.hpp"

// Orders the steps by key, stably. Each destination is then visited once, and the work can be cut
// evenly however skewed the keys are. A plan keeps that order for later calls.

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

void deal_by_digit(const Record* from, Record* to, std::int64_t count, int low_bit, int bits) {
  const Record mask = (Record{1} << bits) - 1;
  std::int64_t cursors[1 << kMostDigitBits];
  std::fill_n(cursors, mask + 1, 0);
  for (std::int64_t i = 0; i < count; ++i) ++cursors[from[i] >> low_bit & mask];
  std::int64_t total = 0;
  for (Record digit = 0; digit <= mask; ++digit) total += std::exchange(cursors[digit], total);
  for (std::int64_t i = 0; i < count; ++i) to[cursors[from[i] >> low_bit & mask]++] = from[i];
}

void sort_bucket(const Run& run, Range bucket) {
  Record* const home = run.scratch.records + bucket.begin;
  const std::int64_t count = bucket.size();
  const int low_bit = run.schedule.position_bits;
  const int bits = run.schedule.bucket_shift;
  if (bits == 0) return;
  if (count <= 24) return insertion_sort(home, count, low_bit);

  // A digit with more values than there are records would cost more to count than to deal.
  const int widest = std::min<int>(kMostDigitBits, std::bit_width(static_cast<Record>(count)));
  const auto digit_bits = static_cast<int>(ceil_div(bits, ceil_div(bits, widest)));
  Record* from = home;
  Record* to = run.scratch.spare_records + bucket.begin;
  for (int done = 0; done < bits; done += digit_bits) {
    deal_by_digit(from, to, count, low_bit + done, std::min(digit_bits, bits - done));
    std::swap(from, to);
    run.count(&Counters::steps_dealt, count);
  }
  if (from != home) std::copy_n(from, count, home);
}

// Returns the number of records.
std::int64_t sort_buckets(const Run& run) {
  const Schedule& schedule = run.schedule;
  schedule.workers.run(schedule.buckets, [&](int, std::int64_t bucket) {
    sort_bucket(run, bucket_records(run, bucket));
  });
  return run.scratch.bucket_ends[schedule.buckets - 1];
}

void scatter_sorted(const Run& run, const Records& records, std::int64_t total) {
  // The first record at or after `place` that begins a run of equal keys.
  const auto next_run = [&](std::int64_t place) -> std::int64_t {
    if (place == 0) return 0;
    const Record previous = records.data[place - 1];
    const auto continues = [&](Record record) {
      return (record ^ previous) >> records.position_bits == 0;
    };
    return std::partition_point(records.data + place, records.data + total, continues) -
           records.data;
  };
  const Workers& workers = run.schedule.workers;
  const std::int64_t parts = workers.count() == 1 ? 1 : 8 * workers.count();
  workers.run(parts, [&](int worker, std::int64_t part) {
    const Range even = Range{0, total}.part(part, parts);
    scatter_records(run, records, {next_run(even.begin), next_run(even.end)},
                    {worker, all_keys(run), whole_window(run.nest)});
  });
}

// Each record holds a flat destination and a step number.
struct SortedSteps final : Grouping {
  std::vector<Record> records;
  int position_bits = 0;
};

}  // namespace

void run_sort(const Run& run) {
  for_each_dealt_slab(run, [&] { scatter_sorted(run, dealt_records(run), sort_buckets(run)); });
}

std::unique_ptr<const Grouping> keep_sorted_steps(const Run& run) {
  deal_steps(run, {0, run.nest.step_count()});
  if (run.refused) return nullptr;
  auto sorted = std::make_unique<SortedSteps>();
  sorted->records.assign(run.scratch.records, run.scratch.records + sort_buckets(run));
  sorted->position_bits = run.schedule.position_bits;
  return sorted;
}

void run_planned(const Run& run) {
  const Nest& nest = run.nest;
  const auto& sorted = static_cast<const SortedSteps&>(*run.problem.plan->grouping);
  run.copy_x();
  scatter_sorted(run,
                 {sorted.records.data(),
                  sorted.position_bits,
                  {nest.first_key, flat_key_stride(run.problem, nest).value_or(0)},
                  {nest.first_position, nest.steps[0].position_stride}},
                 std::ssize(sorted.records));
}

}  // namespace strew::cpu
