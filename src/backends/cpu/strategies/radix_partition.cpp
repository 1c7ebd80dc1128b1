#include <utility>

#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/strategies/records.hpp"
#include "backends/cpu/tally.hpp"

// A stable counting sort by bucket: each thread counts a chunk of the steps, and then places it.

namespace strew::cpu {
namespace {

// Sorted and skewed indices fill whole blocks with one bucket, whose cursor would be a chain.
bool has_one_bucket(const Block& block, int shift) {
  const std::int64_t first = block.dst_rows[0];
  if ((first ^ block.dst_rows[block.count - 1]) >> shift != 0) return false;
  std::int64_t differences = 0;
  for (std::int64_t i = 0; i < block.count; ++i) differences |= first ^ block.dst_rows[i];
  return differences >> shift == 0;
}

void count_block(const Block& block, const Buckets& buckets, std::int64_t* counts) {
  const std::int64_t count = block.count;
  const int shift = buckets.shift;
  const std::int64_t first_bucket = buckets.dst_rows.begin >> shift;
  if (has_one_bucket(block, shift)) {
    counts[(block.dst_rows[0] >> shift) - first_bucket] += count;
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) ++counts[(block.dst_rows[i] >> shift) - first_bucket];
  }
}

template <class Bits>
void read_values_as(const Rows values, Block& block) {
  for (std::int64_t i = 0, count = block.count; i < count; ++i)
    block.src_rows[i] = read_as<Bits>(values.base + block.src_rows[i] * values.unit);
}

void place_block(const RunContext& context, Block& block, const Buckets& buckets,
                 std::int64_t* cursors) {
  if (context.schedule.carries_values) read_values(context, block);
  const std::int64_t count = block.count;
  const int shift = buckets.shift;
  const std::int64_t first_bucket = buckets.dst_rows.begin >> shift;
  const auto place = [&block, records = context.scratch.records,
                      bits = context.schedule.src_row_bits](std::int64_t i, std::int64_t slot) {
    // There are too many buckets for the processor to notice that each is written in sequence.
    prefetch_line(records + slot + 2 * kLineBytes / sizeof(Record));
    records[slot] = static_cast<Record>(block.dst_rows[i] << bits | block.src_rows[i]);
  };
  if (has_one_bucket(block, shift)) {
    const std::int64_t first =
        (cursors[(block.dst_rows[0] >> shift) - first_bucket] += count) - count;
    for (std::int64_t i = 0; i < count; ++i) place(i, first + i);
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i)
      place(i, cursors[(block.dst_rows[i] >> shift) - first_bucket]++);
  }
}

// Calls `visit(block, the cursors of its chunk)` for the steps in these buckets.
template <class Visit>
void for_each_block(const RunContext& context, Range steps, const Buckets& buckets, Visit visit) {
  const Schedule& schedule = context.schedule;
  const std::int64_t chunks = schedule.workers.count();
  schedule.workers.run(chunks, [&](int, std::int64_t chunk) {
    std::int64_t* cursors = context.scratch.cursors + chunk * schedule.buckets;
    resolve_steps(
        context, {steps.part(chunk, chunks)},
        {[&](Block& block) { visit(block, cursors); }, buckets.dst_rows_of(buckets.numbers)});
  });
}

}  // namespace

void read_values(const RunContext& context, Block& block) {
  const std::int64_t size = size_of(context.nest.reduction.element);
  const auto read = size == 4   ? read_values_as<std::uint32_t>
                    : size == 2 ? read_values_as<std::uint16_t>
                                : read_values_as<std::uint8_t>;
  read(given_rows(context), block);
}

void count_buckets(const RunContext& context, Range steps, const Buckets& buckets) {
  const Schedule& schedule = context.schedule;
  std::fill_n(context.scratch.cursors, schedule.workers.count() * schedule.buckets, 0);
  for_each_block(context, steps, buckets, [&](const Block& block, std::int64_t* counts) {
    count_block(block, buckets, counts);
  });
}

std::int64_t counted_steps(const RunContext& context, std::int64_t bucket) {
  std::int64_t total = 0;
  for (std::int64_t chunk = 0; chunk < context.schedule.workers.count(); ++chunk)
    total += context.scratch.cursors[chunk * context.schedule.buckets + bucket];
  return total;
}

void fill_buckets(const RunContext& context, Range steps, const Buckets& buckets) {
  const Schedule& schedule = context.schedule;
  // Summing by bucket, and within it by chunk, is what keeps the steps in order.
  std::int64_t total = 0;
  if (buckets.numbers.begin > 0) context.scratch.bucket_ends[buckets.numbers.begin - 1] = 0;
  for (std::int64_t bucket = buckets.numbers.begin; bucket < buckets.numbers.end; ++bucket) {
    for (std::int64_t chunk = 0; chunk < schedule.workers.count(); ++chunk) {
      total += std::exchange(context.scratch.cursors[chunk * schedule.buckets + bucket], total);
    }
    context.scratch.bucket_ends[bucket] = total;
  }
  for_each_block(context, steps, buckets, [&](Block& block, std::int64_t* cursors) {
    place_block(context, block, buckets, cursors);
  });
  tally(context.counters, &Counters::steps_partitioned, total);
}

void radix_partition(const RunContext& context, Range steps) {
  count_buckets(context, steps, all_buckets(context));
  if (!context.refused) fill_buckets(context, steps, all_buckets(context));
}

}  // namespace strew::cpu
