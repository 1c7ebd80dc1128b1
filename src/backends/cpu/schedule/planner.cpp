#include <algorithm>
#include <cstdlib>

#include "backends/cpu/accumulate/tile.hpp"
#include "backends/cpu/schedule/choice.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "backends/planned_steps.hpp"
#include "base/layout.hpp"

// Settles the details of the strategy that `choice.cpp` picks.

namespace strew::cpu {
namespace {

// Fewer window rows, or rounds of a short stretch, do not repay setting up a kernel's loop over
// them.
constexpr std::int64_t kFewestRounds = 8;

// Only a plain loop over stateless updates can take rows that overlap.
Sliding sliding_for(const Problem& problem, const Options& options) {
  const bool plain = problem.reduction.is_stateless() && options.tuning.strategy <= Strategy::split;
  return plain ? Sliding::keep_rows : Sliding::cut;
}

// One update gives the same bits whether or not it passes through a wider real type.
void drop_needless_state(LoopNest& nest) {
  Reduction& reduction = nest.reduction;
  if (!nest.has_order() && reduction.op != Op::mean && !kComplex.contains(reduction.element)) {
    reduction.running = reduction.element;
    reduction.exact = false;
  }
}

// Where steps lie closer in memory than a row's elements do, as in a column-major tensor, the
// columns go one at a time.
void move_row_to_outer_window(const Problem& problem, LoopNest& nest) {
  const WindowAxis row = nest.row;
  const std::int64_t value_stride = std::abs(nest.steps.back().src_row_stride) * nest.src_rows.unit;
  const bool kernel_can_walk =
      nest.reduction.is_stateless() && problem.values.is_plain() && row.extent >= kFewestRounds;
  const bool repays_calls = std::abs(row.target_stride) >= kLineBytes && nest.step_count() >= 16;
  if (row.extent > 1 && !nest.rows_overlap && std::abs(row.target_stride) > nest.dst_rows.unit &&
      (std::abs(row.value_stride) > value_stride || row.value_stride == 0) &&
      (repays_calls || (kernel_can_walk && nest.step_count() > 1))) {
    const std::int64_t size = size_of(nest.reduction.element);
    nest.outer_window.push_back(row);
    nest.row = {1, size, size};
  }
}

class Planner {
 public:
  Planner(const Problem& problem, const Options& options, Schedule& schedule)
      : problem_(problem),
        schedule_(schedule),
        nest_(schedule.nest),
        call_(problem, options, schedule) {}

  void plan() {
    limit_threads(INT64_MAX);
    schedule_.strategy = choose_strategy(call_);
    schedule_.counts_on_distribution = counts_on_distribution(call_, schedule_.strategy);
    configure(schedule_.strategy);
    choose_guard();
    schedule_.workers.start();
  }

 private:
  void limit_threads(std::int64_t most) {
    schedule_.workers = call_.workers(most);
    call_.threads = schedule_.workers.count();
  }

  void configure(Strategy strategy) {
    if (strategy == Strategy::merge) {
      schedule_.tile = {nest_.dst_rows.count, call_.outer_size, nest_.row.extent};
      return;
    }
    // Starting a prefetch costs more than it saves on a handful of rows.
    schedule_.prefetch_target =
        call_.reach > call_.cache && call_.steps >= 16 && !problem_.components.empty();
    schedule_.outer_per_pass = call_.outer_size;
    if (strategy == Strategy::split) {
      configure_split();
    } else if (strategy == Strategy::scan) {
      if (nest_.dst_rows.count < call_.threads) limit_threads(nest_.dst_rows.count);
      schedule_.prefetch_values = call_.row >= kLineBytes;
    } else if (strategy == Strategy::last_writer) {
      schedule_.tables = std::clamp<std::int64_t>(call_.steps / nest_.dst_rows.count, 1,
                                                  std::min(call_.threads, call_.most_tables()));
      schedule_.prefetch_target = false;
      schedule_.prefetch_values = true;
    } else {
      configure_records(strategy);
    }
    schedule_.bypasses_cache = overflows_cache();
    if (call_.indirect) schedule_.prefetch_values = true;
    schedule_.contiguous_rows = nest_.row.extent > 1 && nest_.row.value_stride == call_.element &&
                                (!call_.stateless || nest_.row.target_stride == call_.element);
    if (call_.steps > kBlockSteps) configure_passes(strategy);
    schedule_.kernel_walks_outer_window = kernel_can_walk_outer_window();
    if (!call_.stateless) shape_tile(strategy);
  }

  void configure_split() {
    const Split split = call_.best_split();
    const bool coarse = split.axis == SplitAxis::columns || split.axis == SplitAxis::lanes ||
                        (split.axis == SplitAxis::outer_window && !call_.outer_window_is_coarse());
    schedule_.split_axis = split.axis;
    schedule_.parts = std::clamp<std::int64_t>(split.most_parts, 1,
                                               call_.threads * (coarse ? 1 : kPartsPerThread));
    if (schedule_.parts < call_.threads) limit_threads(schedule_.parts);
  }

  void configure_records(Strategy strategy) {
    const bool planned = strategy == Strategy::planned;
    schedule_.carries_values = strategy == Strategy::partition && call_.can_carry_values();
    schedule_.prefetch_values = call_.values_exceed_cache() && !schedule_.carries_values;
    if (!planned) {
      schedule_.src_row_bits = schedule_.carries_values ? static_cast<int>(8 * call_.element)
                                                        : bits_for(nest_.src_rows.count);
      schedule_.bucket_shift = bits_for(nest_.dst_rows.count) - call_.bucket_bits();
      schedule_.buckets = ((nest_.dst_rows.count - 1) >> schedule_.bucket_shift) + 1;
      schedule_.slab_steps = call_.slab_steps(strategy);
    }
    schedule_.fuses_copy =
        call_.dst_rows_tile_a_copy() &&
        (planned ? flat_dst_row_stride(problem_, nest_) == 1 : schedule_.slab_steps == call_.steps);
    // What a part copies must still be in the cache when it is updated.
    schedule_.sorted_parts =
        std::max(call_.threads == 1 ? 1 : 2 * kPartsPerThread * call_.threads,
                 schedule_.fuses_copy ? 4 * byte_count(problem_.out) / call_.cache : 1);
  }

  void configure_passes(Strategy strategy) {
    if (strategy == Strategy::split && can_stream()) {
      schedule_.streams = true;
      // The processor keeps up by itself with a sequence that comes from the shared cache.
      schedule_.prefetch_stream = call_.steps * call_.window > call_.shared_cache / 8;
      if (call_.reach > call_.cache)
        schedule_.target_level = call_.target_is_cold() ? Level::memory : Level::shared_cache;
      schedule_.outer_per_pass = 1;
    } else if (call_.outer_window_is_coarse() && strategy != Strategy::last_writer) {
      schedule_.outer_per_pass = std::clamp<std::int64_t>(
          call_.cache / 2 / std::max(call_.reach, kLineBytes), 1, call_.outer_size);
    }
  }

  [[nodiscard]] bool kernel_can_walk_outer_window() const {
    if (nest_.outer_window.empty() || call_.indirect || schedule_.outer_per_pass == 1) return false;
    return (call_.steps <= kBlockSteps || nest_.row.extent == 1) &&
           (nest_.outer_window.size() == 1 || nest_.outer_window.back().extent >= kFewestRounds);
  }

  [[nodiscard]] bool overflows_cache() const {
    if (nest_.reduction.op != Op::set || schedule_.fuses_copy) return false;
    const bool repeats = nest_.has_order() && call_.steps > nest_.dst_rows.count;
    if (repeats && schedule_.strategy != Strategy::last_writer) return false;
    // The result of a gather is written in sequence, and is likely to be read next.
    const std::int64_t room =
        call_.shared_cache / (problem_.direction == Direction::gather ? 1 : 2);
    return (repeats ? nest_.dst_rows.count : call_.steps) * call_.window >= room;
  }

  [[nodiscard]] bool can_stream_rows() const {
    if (!schedule_.contiguous_rows) return false;
    if (problem_.direction == Direction::scatter) {
      const bool has_kernel =
          (call_.element == 4 || call_.element == 8) &&
          (nest_.reduction.op == Op::set || !kComplex.contains(nest_.reduction.element));
      return has_kernel && call_.target_is_near() && !schedule_.bypasses_cache;
    }
    // Only whole lines can be written past the cache.
    return call_.row <= kLineBytes - (schedule_.bypasses_cache ? 1 : 0) &&
           nest_.steps.back().dst_row_stride == 0;
  }

  [[nodiscard]] bool can_stream_tuples() const {
    const StepAxis& inner = nest_.steps.back();
    return nest_.row.extent == 1 && nest_.dst_rows.unit == call_.element &&
           inner.src_row_stride * nest_.src_rows.unit == call_.element &&
           inner.dst_row_stride == 0 && inner.extent >= kBlockSteps;
  }

  [[nodiscard]] bool can_stream() const {
    if (!call_.stateless || !problem_.has_plain_updates() || problem_.components.empty() ||
        (call_.outer_size > 1 && !call_.outer_window_is_coarse()))
      return false;
    const DType index = problem_.components[0].rule.dtype;
    if (index != DType::int32 && index != DType::int64) return false;
    if (problem_.components.size() > 1) return !problem_.splits_slots() && can_stream_tuples();
    const StepAxis& inner = nest_.steps.back();
    if (inner.index_strides[0] != size_of(index) || call_.elements_wait_for_memory()) return false;
    if (nest_.row.extent > 1) return inner.extent >= kShortestStream && can_stream_rows();
    return inner.extent >= kShortestStream ||
           (nest_.steps.size() > 1 && nest_.steps[nest_.steps.size() - 2].extent >= kFewestRounds);
  }

  void shape_tile(Strategy strategy) {
    std::int64_t wanted = std::min<std::int64_t>(call_.steps, 16);
    if (strategy == Strategy::split) wanted = call_.batch.dst_rows_per_entry;
    if (strategy == Strategy::scan) wanted = ceil_div(nest_.dst_rows.count, call_.threads);
    if (strategy == Strategy::partition) wanted = std::int64_t{1} << schedule_.bucket_shift;
    TileShape& tile = schedule_.tile;
    tile.columns = call_.tile_columns();
    const auto slot = [&](std::int64_t outer_size) {
      return slot_bytes(nest_.reduction, strategy, outer_size * tile.columns);
    };
    std::int64_t bytes = call_.tile_bytes(strategy);
    const std::int64_t reserve = reserve_bytes(nest_.reduction, strategy, tile.columns);
    tile.outer_size = std::clamp<std::int64_t>(
        bytes / wanted / (slot(1) + ceil_div(reserve, wanted)), 1, call_.outer_size);
    bytes -= tile.outer_size * reserve;
    std::int64_t most =
        has_runs(strategy) ? std::min(call_.steps, kBlockSteps) : nest_.dst_rows.count;
    // Several batch entries share a tile only as far as it stays in the cache.
    if (strategy == Strategy::split)
      most = std::min(most, std::max(wanted, call_.cache / 2 / slot(tile.outer_size)));
    tile.slots = std::clamp<std::int64_t>(bytes / slot(tile.outer_size), 1, most);
  }

  [[nodiscard]] bool reads_all_before_writing() const {
    switch (schedule_.strategy) {
      case Strategy::split:
        return schedule_.parts == 1 && call_.steps <= kBlockSteps && nest_.steps.size() == 1 &&
               call_.stateless && !problem_.needs_copy();
      case Strategy::scan:
        // A tile is emptied only after a pass over every index.
        return !call_.stateless && !problem_.needs_copy();
      case Strategy::planned:
        return false;
      case Strategy::last_writer:
      case Strategy::merge:
        return true;
      default:
        return schedule_.slab_steps == call_.steps || !call_.stateless;
    }
  }

  void choose_guard() {
    if (problem_.out_is_disposable || reads_all_before_writing() || !problem_.can_refuse()) return;
    const std::int64_t bytes = byte_count(problem_.out);
    const bool small =
        bytes > 0 && bytes <= std::min(2 * call_.steps, call_.limit / 4) && is_dense(problem_.out);
    const bool room = schedule_.slab_steps == 0;
    schedule_.guard = small && room ? Guard::undo : Guard::check_first;
  }

  const Problem& problem_;
  Schedule& schedule_;
  const LoopNest& nest_;
  CallTraits call_;
};

}  // namespace

Batch::Batch(const LoopNest& nest) : dst_rows_per_entry(nest.dst_rows.count) {
  for (; axes < nest.steps.size() && !nest.steps[axes].ordered; ++axes) {
    const StepAxis& axis = nest.steps[axes];
    entries *= axis.extent;
    if (axis.slides == kNoAxis)
      dst_rows_per_entry -= std::abs(axis.dst_row_stride) * (axis.extent - 1);
  }
  for (int axis = axes; axis < nest.steps.size(); ++axis)
    steps_per_entry *= nest.steps[axis].extent;
}

Schedule::Schedule(const Problem& problem, const Options& options, IndexDistribution assumed)
    : nest(make_loop_nest(problem, sliding_for(problem, options))), distribution(assumed) {
  drop_needless_state(nest);
  move_row_to_outer_window(problem, nest);
  Planner(problem, options, *this).plan();
}

}  // namespace strew::cpu
