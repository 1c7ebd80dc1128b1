#pragma once

#include "backends/cpu/pipeline/apply_block.hpp"

namespace strew::cpu {

/// Cuts `dst_rows` into buckets of 2^`shift`, of which those in `numbers` are meant.
struct Buckets {
  /// Begins at a multiple of 2^`shift`.
  Range dst_rows;
  int shift;
  Range numbers;

  [[nodiscard]] Range dst_rows_of(Range buckets) const {
    return {dst_rows.begin + (buckets.begin << shift),
            std::min(dst_rows.begin + (buckets.end << shift), dst_rows.end)};
  }
};

inline Buckets all_buckets(const RunContext& context) {
  return {{0, context.nest.dst_rows.count},
          context.schedule.bucket_shift,
          {0, context.schedule.buckets}};
}

/// Counts the steps of each bucket. Sets `context.refused` if any of their indices is refused.
void count_buckets(const RunContext& context, Range steps, const Buckets& buckets);

/// The steps that have been counted for a bucket, until it is filled.
std::int64_t counted_steps(const RunContext& context, std::int64_t bucket);

/// Writes the records of buckets that have been counted to the scratch, in order within each.
void fill_buckets(const RunContext& context, Range steps, const Buckets& buckets);

/// Counts and fills all buckets, unless an index is refused.
void radix_partition(const RunContext& context, Range steps);

/// Under `Schedule::carries_values`: puts each step's value in the place of its src row.
void read_values(const RunContext& context, Block& block);

/// Where a bucket's records lie.
inline Range bucket_records(const RunContext& context, std::int64_t bucket) {
  return {bucket == 0 ? 0 : context.scratch.bucket_ends[bucket - 1],
          context.scratch.bucket_ends[bucket]};
}

/// A record holds two numbers. Its dst row and src row are those entries of the two ramps.
struct Records {
  const Record* data;
  int src_row_bits;
  Ramp dst_rows{0, 1};
  Ramp src_rows{0, 1};
  /// The second number is the record's own place in the list.
  bool are_in_order = false;
};

inline Records partitioned_records(const RunContext& context) {
  return {context.scratch.records,
          context.schedule.src_row_bits,
          {0, 1},
          {0, 1},
          context.schedule.carries_values};
}

/// Scatters some of the records, whose dst rows are all in `owned.dst_rows`.
void scatter_records(const RunContext& context, const Records& records, Range some,
                     const WorkerRange& owned);

/// Copies these rows of `x` to `out`, under `Schedule::fuses_copy`.
void copy_dst_rows(const RunContext& context, Range dst_rows);

/// Partitions as many steps as the scratch holds, calls `scatter(buckets)` for them, and so on
/// until all are done or an index is refused.
void for_each_slab(const RunContext& context, FunctionRef<void(const Buckets&)> scatter);

}  // namespace strew::cpu
