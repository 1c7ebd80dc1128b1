#pragma once

#include "backends/cpu/pipeline/sink.hpp"

namespace strew::cpu {

/// Deals some steps into the scratch, by bucket and in order within each. Sets `run.refused` if an
/// index is refused, and the scratch then means nothing.
void deal_steps(const Run& run, Range steps);

/// Where a bucket's records lie.
inline Range bucket_records(const Run& run, std::int64_t bucket) {
  return {bucket == 0 ? 0 : run.scratch.bucket_ends[bucket - 1], run.scratch.bucket_ends[bucket]};
}

/// Some records. The numbers in them count along the ramps, which give keys and positions.
struct Records {
  const Record* data;
  int position_bits;
  Ramp keys{0, 1};
  Ramp positions{0, 1};
};

inline Records dealt_records(const Run& run) {
  return {run.scratch.records, run.schedule.position_bits};
}

/// Scatters some of the records, whose keys are all in `share.keys`.
void scatter_records(const Run& run, const Records& records, Range some, const Share& share);

/// Copies the rows of `x` that have these keys to `out`, under `Schedule::fuses_copy`.
void copy_keys(const Run& run, Range keys);

/// Deals each slab of the steps and calls `finish_slab()`, until an index is refused.
template <class FinishSlab>
void for_each_dealt_slab(const Run& run, FinishSlab finish_slab) {
  Range{0, run.nest.step_count()}.for_each_piece(run.schedule.slab_steps, [&](Range slab) {
    deal_steps(run, slab);
    if (run.refused) return;
    if (slab.begin == 0 && !run.schedule.fuses_copy) run.copy_x();
    finish_slab();
  });
}

}  // namespace strew::cpu
