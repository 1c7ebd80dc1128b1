#include <utility>

#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/strategies/records.hpp"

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

void count_block(const Block& block, int shift, std::int64_t* counts) {
  const std::int64_t count = block.count;
  if (has_one_bucket(block, shift)) {
    counts[block.dst_rows[0] >> shift] += count;
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) ++counts[block.dst_rows[i] >> shift];
  }
}

template <class Bits>
void read_values_as(const Rows values, Block& block) {
  for (std::int64_t i = 0, count = block.count; i < count; ++i)
    block.src_rows[i] = read_as<Bits>(values.base + block.src_rows[i] * values.unit);
}

// Puts each step's value in the place of its src row.
void read_values(const RunContext& context, Block& block) {
  const std::int64_t size = size_of(context.nest.reduction.element);
  const auto read = size == 4   ? read_values_as<std::uint32_t>
                    : size == 2 ? read_values_as<std::uint16_t>
                                : read_values_as<std::uint8_t>;
  read(given_rows(context), block);
}

void place_block(const RunContext& context, Block& block, std::int64_t* cursors) {
  if (context.schedule.carries_values) read_values(context, block);
  const std::int64_t count = block.count;
  const int shift = context.schedule.bucket_shift;
  const auto place = [&block, records = context.scratch.records,
                      bits = context.schedule.src_row_bits](std::int64_t i, std::int64_t slot) {
    // There are too many buckets for the processor to notice that each is written in sequence.
    prefetch_line(records + slot + 2 * kLineBytes / sizeof(Record));
    records[slot] = static_cast<Record>(block.dst_rows[i] << bits | block.src_rows[i]);
  };
  if (has_one_bucket(block, shift)) {
    const std::int64_t first = (cursors[block.dst_rows[0] >> shift] += count) - count;
    for (std::int64_t i = 0; i < count; ++i) place(i, first + i);
  } else {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) place(i, cursors[block.dst_rows[i] >> shift]++);
  }
}

}  // namespace

void radix_partition(const RunContext& context, Range steps) {
  const Schedule& schedule = context.schedule;
  const std::int64_t chunks = schedule.workers.count();
  const std::int64_t buckets = schedule.buckets;
  const auto for_each_block = [&](auto visit) {
    schedule.workers.run(chunks, [&](int, std::int64_t chunk) {
      std::int64_t* cursors = context.scratch.cursors + chunk * buckets;
      resolve_steps(context, {steps.part(chunk, chunks)},
                    {[&](Block& block) { visit(block, cursors); }, all_dst_rows(context)});
    });
  };

  std::fill_n(context.scratch.cursors, chunks * buckets, 0);
  for_each_block([&](const Block& block, std::int64_t* counts) {
    count_block(block, schedule.bucket_shift, counts);
  });
  if (context.refused) return;

  // Summing by bucket, and within it by chunk, is what keeps the steps in order.
  std::int64_t total = 0;
  for (std::int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
      total += std::exchange(context.scratch.cursors[chunk * buckets + bucket], total);
    }
    context.scratch.bucket_ends[bucket] = total;
  }

  for_each_block(
      [&](Block& block, std::int64_t* cursors) { place_block(context, block, cursors); });
  context.count(&Counters::steps_partitioned, total);
}

}  // namespace strew::cpu
