#pragma once

#include "backends/cpu/pipeline/apply_block.hpp"

namespace strew::cpu {

/// Writes the records of some steps to the scratch, by bucket and in order within each. Sets
/// `context.refused` if an index is refused, and the scratch then means nothing.
void radix_partition(const RunContext& context, Range steps);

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

/// Partitions each slab of the steps and calls `finish_slab()`, until an index is refused.
template <class FinishSlab>
void for_each_partitioned_slab(const RunContext& context, FinishSlab finish_slab) {
  Range{0, context.nest.step_count()}.for_each_piece(context.schedule.slab_steps, [&](Range slab) {
    radix_partition(context, slab);
    if (context.refused) return;
    if (slab.begin == 0 && !context.schedule.fuses_copy) context.copy_x();
    finish_slab();
  });
}

}  // namespace strew::cpu
