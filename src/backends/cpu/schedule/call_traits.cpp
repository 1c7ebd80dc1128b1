#include "backends/cpu/schedule/call_traits.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/schedule/budget.hpp"
#include "backends/cpu/schedule/scratch.hpp"
#include "base/layout.hpp"

namespace strew::cpu {
namespace {

// A thread's stripe of a row must be this long for the processor to prefetch it well.
constexpr std::int64_t kShortestStripeBytes = 16 << 10;
// Per worker, the tile's own padding included.
constexpr std::int64_t kLeastTileBytes = 4096;
// For the padding between the pieces of scratch.
constexpr std::int64_t kSlack = 4096;

}  // namespace

CallTraits::CallTraits(const Problem& planned, const Options& given, const Schedule& schedule)
    : problem(planned),
      options(given),
      nest(schedule.nest),
      batch(nest),
      distribution(schedule.distribution),
      stateless(nest.reduction.is_stateless()),
      indirect(!problem.values.is_plain()),
      steps(batch.entries * batch.steps_per_entry),
      outer_size(nest.outer_size()),
      element(size_of(nest.reduction.element)),
      row(nest.row.extent * element),
      window(outer_size * row),
      cache(core_cache_for(options)),
      shared_cache(shared_cache_for(options)),
      limit(scratch_limit_of(options)),
      reach(std::min(
          batch.dst_rows_per_entry * std::min(nest.dst_rows.unit, std::max(row, kLineBytes)),
          distribution == IndexDistribution::confined ? cache : INT64_MAX)) {}

Workers CallTraits::workers(std::int64_t most) const {
  // An element that has a cache line to itself costs a miss.
  const bool scattered = nest.row.extent > 1 && std::abs(nest.row.target_stride) >= kLineBytes;
  const double per_row =
      0.5 + (scattered ? 3 * static_cast<double>(nest.row.extent) : static_cast<double>(row) / 32);
  const double per_step = (reach > cache ? 3 : 0.5) + static_cast<double>(outer_size) * per_row *
                                                          (nest.reduction.exact ? 3 : 1);
  if (!stateless) most = std::min(most, limit / kLeastTileBytes);
  return {options, static_cast<double>(steps) * per_step, most};
}

bool CallTraits::outer_window_is_coarse() const {
  return outer_size > 1 && std::abs(nest.outer_window.back().target_stride) > nest.dst_rows.unit;
}

// The processor overlaps the misses of the narrowest rows by itself, as far as the shared cache.
bool CallTraits::target_is_near() const {
  return reach <= cache || (window <= 8 && reach <= shared_cache / 8) ||
         (window < kLineBytes && distribution != IndexDistribution::random);
}

bool CallTraits::target_is_cold() const {
  return distribution == IndexDistribution::random && reach >= shared_cache / 2;
}

bool CallTraits::elements_wait_for_memory() const {
  return row == element && target_is_cold() && steps >= kLeastSampledSteps;
}

bool CallTraits::values_exceed_cache() const {
  return nest.src_rows.count * nest.src_rows.unit > cache;
}

bool CallTraits::can_carry_values() const {
  return window == element && element <= 4 && !indirect && values_exceed_cache() &&
         bits_for(nest.dst_rows.count) + 8 * element < 64;
}

bool CallTraits::dst_rows_tile_a_copy() const {
  const bool window_is_dense =
      outer_size == 1 && (nest.row.extent == 1 || nest.row.target_stride == element);
  return window_is_dense && problem.needs_copy() &&
         (is_constant(problem.x) ? is_dense(problem.out)
                                 : same_dense_layout(problem.x, problem.out)) &&
         same_elements(problem.target, problem.out) && nest.dst_rows.origin == 0 &&
         nest.dst_rows.unit == window && window % size_of(problem.x.dtype) == 0 &&
         nest.dst_rows.count * window == byte_count(problem.out);
}

Split CallTraits::best_split() const {
  if (threads == 1) return {SplitAxis::batch, 1};
  const bool eager = options.tuning.eager_threads;
  const StepAxis& inner = nest.steps.back();
  const bool has_lanes = !inner.ordered && nest.has_order();
  // Threads that shared out the indices would each read from every window row.
  const Split window_rows{SplitAxis::outer_window, outer_size};
  if (problem.direction == Direction::gather && nest.steps.size() == 1 &&
      nest.steps[0].dst_row_stride == 0 && outer_window_is_coarse() && divides_well(window_rows))
    return window_rows;
  const Split splits[] = {
      {SplitAxis::batch, batch.entries},
      {SplitAxis::outer_window,
       outer_window_is_coarse() || row >= 4 * kLineBytes || eager ? outer_size : 1},
      {SplitAxis::lanes, has_lanes ? inner.extent / (eager ? 1 : kLineBytes) : 1},
      {SplitAxis::columns,
       nest.rows_overlap ? 1 : row / (eager ? kLineBytes : kShortestStripeBytes)}};
  const auto* good = std::ranges::find_if(splits, [&](Split s) { return divides_well(s); });
  return good != std::end(splits) ? *good : std::ranges::max(splits, {}, &Split::most_parts);
}

bool CallTraits::divides_well(Split split) const {
  const bool any_cut = split.axis == SplitAxis::columns || split.axis == SplitAxis::lanes;
  return split.most_parts >= threads &&
         (any_cut || split.most_parts % threads == 0 || split.most_parts >= 4 * threads);
}

std::int64_t CallTraits::most_tables() const {
  const std::int64_t room =
      std::min(limit - kSlack, kScratchPerStep * std::max(steps, kBlockSteps));
  return room / static_cast<std::int64_t>(sizeof(std::uint32_t)) / nest.dst_rows.count;
}

std::int64_t CallTraits::slab_steps(Strategy strategy) const {
  const std::int64_t counts = ((threads + 1) * std::int64_t{sizeof(std::int64_t)}) << bucket_bits();
  const std::int64_t tiles = stateless ? 0 : threads * (tile_bytes(strategy) + kTilePaddingBytes);
  const std::int64_t per_step = (strategy == Strategy::sort ? 2 : 1) * std::int64_t{sizeof(Record)};
  return std::min(steps, (limit - kSlack - counts - tiles) / per_step);
}

// As many buckets as leave each some dozens of steps.
int CallTraits::bucket_bits() const {
  const std::int64_t steps_per_bucket = options.tuning.eager_threads ? 4 : 64;
  return std::min({kMostBucketBits, bits_for(nest.dst_rows.count),
                   bits_for(ceil_div(steps, steps_per_bucket))});
}

std::int64_t CallTraits::tile_bytes(Strategy strategy) const {
  std::int64_t bytes = cache;
  // Sorted steps finish with a slot at once, so a small tile serves and stays hot. Most of an exact
  // one is seldom touched.
  if (has_runs(strategy) && !nest.reduction.exact) bytes = cache / 4;
  // Partitioning narrow updates costs more than missing the cache, so their tiles may have the
  // memory that the records would.
  if (strategy <= Strategy::scan && window < kLineBytes)
    bytes += kScratchPerStep * std::min(steps, limit / kScratchPerStep) / threads;
  return std::max(kLeastTileBytes / 4, std::min(bytes, limit / (4 * threads)));
}

std::int64_t CallTraits::tile_columns() const {
  return std::clamp<std::int64_t>(
      tile_bytes(Strategy::sort) / 4 / most_element_bytes(nest.reduction), 1, nest.row.extent);
}

}  // namespace strew::cpu
