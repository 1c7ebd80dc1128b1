#include "backends/cpu/schedule/choice.hpp"

#include <algorithm>

#include "backends/cpu/accumulate/tile.hpp"
#include "backends/planned_steps.hpp"
#include "base/layout.hpp"

namespace strew::cpu {
namespace {

// Each scanning thread reads every index, so beyond this many, partitioning them once is less work.
constexpr int kMostScanners = 4;

bool can_use(const CallTraits& call, Strategy strategy) {
  const LoopNest& nest = call.nest;
  if (strategy == Strategy::unset || strategy >= Strategy::tables) return false;
  if (strategy == Strategy::split) return true;
  if (call.problem.direction == Direction::gather) return false;
  if (strategy == Strategy::scan) return true;
  if (strategy == Strategy::planned) return follows_plan(call.problem, nest);
  if (strategy == Strategy::merge) {
    const std::int64_t elements = call.outer_size * nest.row.extent;
    const std::int64_t room =
        call.tile_bytes(Strategy::split) - reserve_bytes(nest.reduction, strategy, elements);
    return nest.reduction.exact &&
           nest.dst_rows.count <= room / slot_bytes(nest.reduction, strategy, elements);
  }
  if (strategy == Strategy::last_writer) {
    return nest.reduction.op == Op::set && nest.src_rows.count < UINT32_MAX &&
           call.most_tables() > 0;
  }
  const bool records_fit = bits_for(nest.dst_rows.count) + bits_for(nest.src_rows.count) < 64;
  return records_fit && call.slab_steps(strategy) >= std::min(call.steps, kBlockSteps);
}

// Routing a narrow update to its owner costs as much as applying it to a cached target, and a few
// threads that pick among the same pages of the values each end up reading them all.
bool stays_serial(const CallTraits& call) {
  if (call.threads > kMostScanners) return call.window < kLineBytes / 2 && call.reach <= call.cache;
  // Each scanning thread would read every tuple, and a stream of them prefetches its target.
  if (call.problem.components.size() > 1 && call.window == call.element &&
      call.reach < call.shared_cache / call.threads)
    return true;
  return call.target_is_near() && call.window * call.threads <= 8 * kLineBytes;
}

// Partitioning wide rows repays itself, even on few threads, where it saves many trips to memory.
Strategy for_large_target(const CallTraits& call) {
  if (call.distribution != IndexDistribution::random || call.outer_size > 1 ||
      call.row < 2 * kLineBytes) {
    return Strategy::unset;
  }
  const std::int64_t dst_rows = call.nest.dst_rows.count;
  // A row that is visited only once also saves trips to the shared cache.
  if (call.steps >= 4 * dst_rows && call.reach >= call.shared_cache / 4) return Strategy::sort;
  if (!call.target_is_cold()) return Strategy::unset;
  return 2 * call.steps >= dst_rows && call.dst_rows_tile_a_copy() ? Strategy::partition
                                                                   : Strategy::unset;
}

Strategy for_stateless(const CallTraits& call) {
  const LoopNest& nest = call.nest;
  if (!nest.has_order() || nest.rows_overlap) return Strategy::split;
  const bool overwrites_much = call.steps >= 2 * nest.dst_rows.count && call.steps > kBlockSteps;
  if (overwrites_much && (call.threads > 1 || call.window >= 16) &&
      can_use(call, Strategy::last_writer)) {
    return Strategy::last_writer;
  }
  const bool wide = call.row >= kLineBytes;
  if (wide && can_use(call, Strategy::planned)) return Strategy::planned;
  // Gathered updates are read in no order anyway, so sorting them costs no locality.
  if (wide && call.indirect && call.reach > call.cache && can_use(call, Strategy::sort))
    return Strategy::sort;
  if (call.divides_well(call.best_split())) return Strategy::split;
  if (const Strategy partitioning = for_large_target(call); can_use(call, partitioning))
    return partitioning;
  if (stays_serial(call) && !call.indirect) return Strategy::split;
  // Reading an index is cheap beside a line of the window, so wide windows afford more scanners.
  if (call.threads <= std::max<std::int64_t>(kMostScanners, call.window / kLineBytes))
    return Strategy::scan;
  if (can_use(call, Strategy::planned)) return Strategy::planned;
  return call.window < kLineBytes ? Strategy::partition : Strategy::sort;
}

Strategy for_stateful(const CallTraits& call) {
  if (call.row >= kLineBytes && can_use(call, Strategy::planned)) return Strategy::planned;
  const bool splits = call.divides_well(call.best_split());
  const Batch& batch = call.batch;
  const std::int64_t dst_rows = call.nest.dst_rows.count;
  // Tiles pass between the threads' caches, which must cost little beside the updates.
  const bool merges = call.threads == 1 ? batch.entries == 1 && dst_rows / 8 <= call.steps
                                        : !splits && 8 * call.threads <= call.steps / dst_rows;
  if (merges && can_use(call, Strategy::merge)) return Strategy::merge;
  const bool narrow = call.window < kLineBytes;
  const std::int64_t slot = slot_bytes(call.nest.reduction, Strategy::split, call.tile_columns());
  const std::int64_t slots = call.tile_bytes(Strategy::split) / slot;
  // A tile indexed by dst row is cleared and searched whole, which must not outweigh the updates.
  const bool dense = batch.dst_rows_per_entry / 8 <= batch.steps_per_entry;
  if (dense && batch.dst_rows_per_entry <= slots) {
    const bool cached = batch.dst_rows_per_entry * slot <= call.cache;
    if (splits || (narrow && cached)) return Strategy::split;
  }
  if (dense && call.threads <= kMostScanners &&
      dst_rows <= std::max(slots * call.threads * 3 / 4, slots))
    return Strategy::scan;
  if (can_use(call, Strategy::planned)) return Strategy::planned;
  const bool buckets_fit =
      (dst_rows >> CallTraits::kMostBucketBits) * slot <= call.tile_bytes(Strategy::partition) / 2;
  const Strategy partitioning =
      narrow && buckets_fit && dst_rows / 8 <= call.steps ? Strategy::partition : Strategy::sort;
  if (!can_use(call, partitioning)) return Strategy::scan;
  // Past the scratch limit, the threads share a pass over the indices for each slab of records. A
  // scan has each of them make one for each tile of its dst rows.
  const std::int64_t slabs = ceil_div(call.steps, call.slab_steps(partitioning));
  return slabs > 1 && dst_rows <= slabs * slots ? Strategy::scan : partitioning;
}

}  // namespace

Strategy choose_strategy(const CallTraits& call) {
  const Strategy forced = call.options.tuning.strategy;
  if (can_use(call, forced)) return forced;
  const Strategy preferred = call.stateless ? for_stateless(call) : for_stateful(call);
  // Scanning needs no scratch per update, so it serves whatever does not fit the limit.
  return preferred == Strategy::split || can_use(call, preferred) ? preferred : Strategy::scan;
}

bool counts_on_distribution(const CallTraits& call, Strategy chosen) {
  if (call.steps < kLeastSampledSteps || call.options.tuning.strategy != Strategy::unset ||
      !call.stateless || call.indirect) {
    return false;
  }
  const bool may_stay_serial = chosen == Strategy::scan && call.window <= 4 * kLineBytes;
  const bool may_stream = call.outer_size == 1 && call.elements_wait_for_memory();
  return may_stay_serial || may_stream || chosen == for_large_target(call);
}

}  // namespace strew::cpu
