#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "core/layout.hpp"
#include "core/planned_index.hpp"
#include "cpu/machine.hpp"
#include "cpu/schedule.hpp"
#include "cpu/scratch.hpp"

namespace strew::cpu {
namespace {

// A thread's stripe of a row must be this long for the processor to prefetch it well.
constexpr std::int64_t kShortestStripeBytes = 16 << 10;
// Each scanning thread reads every index, so beyond this many, dealing them once is less work.
constexpr int kMostScanners = 4;
// Dealing into more buckets than this overflows the first-level cache and the TLB.
constexpr int kMostBucketBits = 9;
constexpr std::int64_t kScratchPerStep = 16;
// A shorter run of steps does not repay a kernel call of its own.
constexpr std::int64_t kShortestStream = 32;
// Below this, sampling the indices would cost more than a better strategy saves.
constexpr std::int64_t kLeastSampledSteps = 1 << 15;
// Spare parts let a thread that starts late, or runs slowly, take fewer.
constexpr std::int64_t kPartsPerThread = 4;

int bits_for(std::int64_t count) { return std::bit_width(static_cast<std::uint64_t>(count - 1)); }

// Only a plain loop over stateless updates can take rows that overlap.
Sliding sliding_for(const Problem& problem, const Options& options) {
  const bool plain = problem.reduction.is_stateless() && options.tuning.strategy <= Strategy::split;
  return plain ? Sliding::keep_rows : Sliding::cut;
}

class Planner {
 public:
  Planner(const Problem& problem, const Options& options, Spread spread, Schedule& schedule)
      : problem_(problem),
        options_(options),
        schedule_(schedule),
        nest_(schedule.nest),
        forced_(options.tuning.strategy),
        spread_(spread),
        cache_(options.tuning.cache_bytes > 0 ? options.tuning.cache_bytes : core_cache_bytes()),
        shared_cache_(options.tuning.cache_bytes > 0 ? 8 * cache_ : shared_cache_bytes()),
        limit_(static_cast<std::int64_t>(std::min<std::size_t>(options.scratch_limit, INT64_MAX))) {
  }

  void plan() {
    shape_nest();
    choose_threads(INT64_MAX);
    const Strategy preferred = can_use(forced_) ? forced_
                               : stateless_     ? for_stateless()
                                                : for_stateful();
    // Scanning needs no scratch per update, so it serves whatever does not fit the limit.
    configure(can_use(preferred) ? preferred : Strategy::scan);
    schedule_.counts_on_spread = forced_ == Strategy::unset && stateless_ &&
                                 steps_ >= kLeastSampledSteps &&
                                 (preferred == for_cold_target() ||
                                  (preferred == Strategy::scan && stays_serial(Spread::clustered)));
    choose_guard();
    schedule_.workers.start();
  }

 private:
  void shape_nest() {
    Reduction& reduction = nest_.reduction;
    // One update gives the same bits whether or not it passes through a wider real type.
    if (!nest_.has_order() && reduction.op != Op::mean && !kComplex.contains(reduction.element)) {
      reduction.wide = reduction.exact = false;
    }
    stateless_ = reduction.is_stateless();
    size_ = size_of(reduction.element);
    steps_ = nest_.step_count();

    // Where steps lie closer in memory than a row's elements do, as in a column-major tensor, take
    // the columns one at a time.
    const WindowAxis row = nest_.row;
    const std::int64_t value_step =
        std::abs(nest_.steps.back().position_stride) * nest_.positions.unit;
    if (row.extent > 1 && !nest_.rows_overlap && steps_ >= 16 &&
        std::abs(row.target_stride) > nest_.keys.unit &&
        std::abs(row.target_stride) >= kLineBytes &&
        (std::abs(row.value_stride) > value_step || row.value_stride == 0)) {
      nest_.planes.push_back(row);
      nest_.row = {1, size_, size_};
    }
    planes_ = nest_.plane_count();
    row_bytes_ = nest_.row.extent * size_;
    keys_per_entry_ = Batch(nest_).keys_per_entry;
    reach_ = keys_per_entry_ * std::min(nest_.keys.unit, std::max(row_bytes_, kLineBytes));
  }

  void choose_threads(std::int64_t most) {
    // An element that has a cache line to itself costs a miss.
    const bool scattered = nest_.row.extent > 1 && std::abs(nest_.row.target_stride) >= kLineBytes;
    const double per_row = 0.5 + (scattered ? 3 * static_cast<double>(nest_.row.extent)
                                            : static_cast<double>(row_bytes_) / 32);
    const double per_step = (reach_ > cache_ ? 3 : 0.5) + static_cast<double>(planes_) * per_row;
    if (!stateless_) most = std::min(most, limit_ / kLeastTileBytes);
    schedule_.workers = Workers(options_, static_cast<double>(steps_) * per_step, most);
    threads_ = schedule_.workers.count();
  }

  // Whether each plane lies apart from the others in the target, not between them.
  [[nodiscard]] bool planes_are_coarse() const {
    return planes_ > 1 && std::abs(nest_.planes.back().target_stride) > nest_.keys.unit;
  }

  struct Split {
    SplitAxis axis;
    std::int64_t most_parts;
  };

  // The first axis that divides well among the threads, or else the one that divides best.
  [[nodiscard]] Split best_split() const {
    if (threads_ == 1) return {SplitAxis::batch, 1};
    const bool eager = options_.tuning.eager_threads;
    const StepAxis& inner = nest_.steps.back();
    const bool has_lanes = !inner.ordered && nest_.has_order();
    const Split splits[] = {
        {SplitAxis::batch, Batch(nest_).entries},
        {SplitAxis::planes,
         planes_are_coarse() || row_bytes_ >= 4 * kLineBytes || eager ? planes_ : 1},
        {SplitAxis::lanes, has_lanes ? inner.extent / (eager ? 1 : kLineBytes) : 1},
        {SplitAxis::columns,
         nest_.rows_overlap ? 1 : row_bytes_ / (eager ? kLineBytes : kShortestStripeBytes)}};
    const auto* good = std::ranges::find_if(splits, [&](Split s) { return divides_well(s); });
    return good != std::end(splits) ? *good : std::ranges::max(splits, {}, &Split::most_parts);
  }

  [[nodiscard]] bool divides_well(Split split) const {
    const bool any_cut = split.axis == SplitAxis::columns || split.axis == SplitAxis::lanes;
    return split.most_parts >= threads_ &&
           (any_cut || split.most_parts % threads_ == 0 || split.most_parts >= 4 * threads_);
  }

  [[nodiscard]] Strategy for_stateless() const {
    if (!nest_.has_order() || nest_.rows_overlap) return Strategy::split;
    const std::int64_t window_bytes = planes_ * row_bytes_;
    const bool overwrites_much = steps_ >= 2 * nest_.keys.count && steps_ > kBlockSteps;
    if (overwrites_much && (threads_ > 1 || window_bytes >= 16) && can_use(Strategy::last_writer)) {
      return Strategy::last_writer;
    }
    const bool wide = row_bytes_ >= kLineBytes;
    if (wide && can_use(Strategy::planned)) return Strategy::planned;
    // Messages are read in no order anyway, so sorting them costs no locality.
    if (wide && problem_.feed && reach_ > cache_ && can_use(Strategy::sort)) return Strategy::sort;
    if (divides_well(best_split())) return Strategy::split;
    if (const Strategy dealing = for_cold_target(); can_use(dealing)) return dealing;

    if (stays_serial(spread_)) return Strategy::split;
    // Reading an index is cheap beside a line of the window, so wide windows afford more scanners.
    if (threads_ <= std::max<std::int64_t>(kMostScanners, window_bytes / kLineBytes))
      return Strategy::scan;
    if (can_use(Strategy::planned)) return Strategy::planned;
    return window_bytes < kLineBytes ? Strategy::partition : Strategy::sort;
  }

  // Routing a narrow update to its owner costs as much as applying it to a cached target, and a few
  // threads that pick among the same lines of the values each end up reading them all.
  [[nodiscard]] bool stays_serial(Spread spread) const {
    const std::int64_t window_bytes = planes_ * row_bytes_;
    if (threads_ > kMostScanners) return window_bytes < kLineBytes / 2 && reach_ <= cache_;
    if (window_bytes < kLineBytes && spread == Spread::clustered) return true;
    if (window_bytes <= 8) return reach_ <= std::max(cache_, shared_cache_ / 8);
    return reach_ <= cache_ && window_bytes * threads_ <= 4 * kLineBytes;
  }

  // Dealing repays itself, even on few threads, where it saves many trips to memory.
  [[nodiscard]] Strategy for_cold_target() const {
    if (spread_ == Spread::clustered || reach_ < shared_cache_ / 2 || planes_ > 1)
      return Strategy::unset;
    if (row_bytes_ >= 2 * kLineBytes) {
      if (steps_ >= 4 * nest_.keys.count) return Strategy::sort;
      if (2 * steps_ >= nest_.keys.count && keys_tile_a_copy()) return Strategy::partition;
    }
    const bool fills_lines = steps_ * kLineBytes >= reach_ && reach_ >= 2 * shared_cache_;
    return fills_lines && can_carry_values() ? Strategy::partition : Strategy::unset;
  }

  [[nodiscard]] Strategy for_stateful() const {
    if (row_bytes_ >= kLineBytes && can_use(Strategy::planned)) return Strategy::planned;
    if (threads_ > 1 && most_mergers() > 1 && !divides_well(best_split()) &&
        can_use(Strategy::merge))
      return Strategy::merge;
    const Batch batch(nest_);
    const bool narrow = planes_ * row_bytes_ < kLineBytes;
    const std::int64_t slot = slot_bytes(1, tile_columns());
    const std::int64_t slots = tile_bytes(Strategy::split) / slot;
    // A tile indexed by key is cleared and searched whole, which must not outweigh the updates.
    const bool dense = batch.keys_per_entry / 8 <= batch.steps_per_entry;
    if (dense && batch.keys_per_entry <= slots) {
      const bool cached = batch.keys_per_entry * slot <= cache_;
      if (divides_well(best_split()) || (narrow && cached)) return Strategy::split;
    }
    if (dense && threads_ <= kMostScanners &&
        nest_.keys.count <= slots * std::max<std::int64_t>(threads_ * 3 / 4, 1))
      return Strategy::scan;
    if (can_use(Strategy::planned)) return Strategy::planned;
    const bool buckets_fit =
        (nest_.keys.count >> kMostBucketBits) * slot <= tile_bytes(Strategy::partition) / 2;
    return narrow && buckets_fit && nest_.keys.count / 8 <= steps_ ? Strategy::partition
                                                                   : Strategy::sort;
  }

  [[nodiscard]] bool can_use(Strategy strategy) const {
    if (strategy == Strategy::unset) return false;
    if (strategy == Strategy::split) return true;
    if (problem_.direction == Direction::gather) return false;
    if (strategy == Strategy::scan) return true;
    if (strategy == Strategy::planned) return follows_plan();
    if (strategy == Strategy::merge) {
      return nest_.reduction.exact &&
             nest_.keys.count <=
                 tile_bytes(Strategy::split) /
                     cpu::slot_bytes(nest_.reduction, strategy, planes_ * nest_.row.extent);
    }
    if (strategy == Strategy::last_writer) {
      return nest_.reduction.op == Op::set && nest_.positions.count < UINT32_MAX &&
             most_tables() > 0;
    }
    const bool records_fit = bits_for(nest_.keys.count) + bits_for(nest_.positions.count) < 64;
    // Running values do not survive from one slab of the steps to the next.
    return records_fit &&
           slab_steps(strategy) >= (stateless_ ? std::min(steps_, kBlockSteps) : steps_);
  }

  // Whether the steps are the plan's, in its order, and its destinations are evenly spaced keys.
  [[nodiscard]] bool follows_plan() const {
    const PlannedIndex* plan = problem_.plan;
    if (plan == nullptr || !plan->grouping || nest_.steps.size() != 1 || !nest_.has_order())
      return false;
    const std::int64_t tuple_bytes = size_of(plan->indices.dtype) * plan->size.size();
    return nest_.steps[0].index_strides[0] == tuple_bytes &&
           steps_ * tuple_bytes == byte_count(plan->indices) && flat_key_stride(problem_, nest_);
  }

  // One thread adds up all tiles, which must take no longer than filling one.
  [[nodiscard]] std::int64_t most_mergers() const {
    constexpr std::int64_t kStepsPerMergedKey = 16;
    if (options_.tuning.eager_threads) return threads_;
    return static_cast<std::int64_t>(std::sqrt(steps_ / nest_.keys.count / kStepsPerMergedKey));
  }

  [[nodiscard]] std::int64_t most_tables() const {
    const std::int64_t room =
        std::min(limit_ - kSlack, kScratchPerStep * std::max(steps_, kBlockSteps));
    return room / static_cast<std::int64_t>(sizeof(std::uint32_t)) / nest_.keys.count;
  }

  // Fetching a single value by its position would cost a miss.
  [[nodiscard]] bool can_carry_values() const {
    return planes_ == 1 && nest_.row.extent == 1 && size_ <= 4 && !problem_.feed &&
           values_exceed_cache() && bits_for(nest_.keys.count) + 8 * size_ < 64;
  }

  [[nodiscard]] bool values_exceed_cache() const {
    return nest_.positions.count * nest_.positions.unit > cache_;
  }

  [[nodiscard]] std::int64_t slab_steps(Strategy strategy) const {
    const std::int64_t counts = ((threads_ + 1) * std::int64_t{sizeof(std::int64_t)})
                                << bucket_bits();
    const std::int64_t tiles = stateless_ ? 0 : threads_ * tile_bytes(strategy);
    const std::int64_t per_step =
        (strategy == Strategy::sort ? 2 : 1) * std::int64_t{sizeof(Record)};
    return std::min(steps_, (limit_ - kSlack - counts - tiles) / per_step);
  }

  // As many buckets as leave each some dozens of steps.
  [[nodiscard]] int bucket_bits() const {
    const std::int64_t steps_per_bucket = options_.tuning.eager_threads ? 4 : 64;
    return std::min({kMostBucketBits, bits_for(nest_.keys.count),
                     bits_for(ceil_div(steps_, steps_per_bucket))});
  }

  [[nodiscard]] std::int64_t tile_bytes(Strategy strategy) const {
    std::int64_t bytes = cache_;
    // Sorted steps finish with a slot at once, so a small tile serves and stays hot. Most
    // of an exact one is seldom touched.
    if (has_runs(strategy) && !nest_.reduction.exact) bytes = cache_ / 4;
    // Dealing narrow updates costs more than missing the cache, so their tiles may have the memory
    // that the records would.
    if (strategy <= Strategy::scan && planes_ * row_bytes_ < kLineBytes) {
      bytes =
          std::max(bytes, kScratchPerStep * std::min(steps_, limit_ / kScratchPerStep) / threads_);
    }
    return std::max(kLeastTileBytes / 4, std::min(bytes, limit_ / (4 * threads_)));
  }

  [[nodiscard]] std::int64_t tile_columns() const {
    return std::clamp<std::int64_t>(
        tile_bytes(Strategy::sort) / 4 / most_element_bytes(nest_.reduction), 1, nest_.row.extent);
  }

  [[nodiscard]] std::int64_t slot_bytes(std::int64_t planes, std::int64_t columns) const {
    return cpu::slot_bytes(nest_.reduction, schedule_.strategy, planes * columns);
  }

  void shape_tile() {
    const bool sorted = has_runs(schedule_.strategy);
    std::int64_t bytes = tile_bytes(schedule_.strategy);
    std::int64_t wanted = std::min<std::int64_t>(steps_, 16);
    if (schedule_.strategy == Strategy::split) wanted = keys_per_entry_;
    if (schedule_.strategy == Strategy::scan) wanted = ceil_div(nest_.keys.count, threads_);
    if (schedule_.strategy == Strategy::partition)
      wanted = std::int64_t{1} << schedule_.bucket_shift;
    TileShape& tile = schedule_.tile;
    tile.columns = tile_columns();
    const std::int64_t reserve = reserve_bytes(nest_.reduction, schedule_.strategy, tile.columns);
    tile.planes = std::clamp<std::int64_t>(
        bytes / wanted / (slot_bytes(1, tile.columns) + ceil_div(reserve, wanted)), 1, planes_);
    bytes -= tile.planes * reserve;
    std::int64_t most = sorted ? std::min(steps_, kBlockSteps) : nest_.keys.count;
    // Several batch entries share a tile only as far as it stays in the cache.
    if (schedule_.strategy == Strategy::split)
      most = std::min(most, std::max(wanted, cache_ / 2 / slot_bytes(tile.planes, tile.columns)));
    tile.slots = std::clamp<std::int64_t>(bytes / slot_bytes(tile.planes, tile.columns), 1, most);
  }

  [[nodiscard]] bool can_stream() const {
    if (!stateless_ || problem_.feed || problem_.components.size() != 1) return false;
    if (nest_.row.extent > 1) {
      const bool has_kernel =
          problem_.direction == Direction::scatter && (size_ == 4 || size_ == 8) &&
          (nest_.reduction.op == Op::set || !kComplex.contains(nest_.reduction.element));
      const bool cached = reach_ <= cache_ || spread_ == Spread::clustered;
      if (!has_kernel || !cached || !has_contiguous_rows() || schedule_.bypasses_cache)
        return false;
    }
    const StepAxis& inner = nest_.steps.back();
    const DType index = problem_.components[0].rule.dtype;
    return (index == DType::int32 || index == DType::int64) &&
           inner.index_strides[0] == size_of(index) && inner.extent >= kShortestStream &&
           steps_ > kBlockSteps && (planes_ == 1 || planes_are_coarse());
  }

  [[nodiscard]] bool has_contiguous_rows() const {
    return nest_.row.extent > 1 && nest_.row.value_stride == size_ &&
           (!stateless_ || nest_.row.target_stride == size_);
  }

  void configure_split() {
    const Split split = best_split();
    const bool coarse = split.axis == SplitAxis::columns || split.axis == SplitAxis::lanes ||
                        (split.axis == SplitAxis::planes && !planes_are_coarse());
    schedule_.split_axis = split.axis;
    schedule_.parts =
        std::clamp<std::int64_t>(split.most_parts, 1, threads_ * (coarse ? 1 : kPartsPerThread));
    if (schedule_.parts < threads_) choose_threads(schedule_.parts);
  }

  void configure_records() {
    schedule_.position_bits = bits_for(nest_.positions.count);
    schedule_.bucket_shift = bits_for(nest_.keys.count) - bucket_bits();
    schedule_.buckets = ((nest_.keys.count - 1) >> schedule_.bucket_shift) + 1;
    schedule_.slab_steps = slab_steps(schedule_.strategy);
    schedule_.carries_values = schedule_.strategy == Strategy::partition && can_carry_values();
    if (schedule_.carries_values) {
      schedule_.position_bits = static_cast<int>(8 * size_);
      schedule_.prefetch_values = false;
    }
  }

  // Whether a range of keys is a range of bytes of an output that starts as a copy.
  [[nodiscard]] bool keys_tile_a_copy() const {
    return problem_.needs_copy() &&
           (is_constant(problem_.x) ? is_dense(problem_.out)
                                    : same_dense_layout(problem_.x, problem_.out)) &&
           same_elements(problem_.target, problem_.out) && nest_.keys.origin == 0 &&
           nest_.keys.unit == planes_ * row_bytes_ &&
           nest_.keys.unit % size_of(problem_.x.dtype) == 0 &&
           nest_.keys.count * nest_.keys.unit == byte_count(problem_.out);
  }

  [[nodiscard]] bool overflows_cache() const {
    const bool mostly_distinct = !nest_.has_order() || steps_ <= nest_.keys.count ||
                                 schedule_.strategy == Strategy::last_writer;
    const std::int64_t rows = nest_.has_order() ? std::min(steps_, nest_.keys.count) : steps_;
    return nest_.reduction.op == Op::set && mostly_distinct && !schedule_.fuses_copy &&
           rows * planes_ * row_bytes_ >= shared_cache_ / 2;
  }

  void configure(Strategy strategy) {
    schedule_.strategy = strategy;
    if (strategy == Strategy::merge) {
      choose_threads(std::min(threads_, most_mergers()));
      schedule_.tile = {nest_.keys.count, planes_, nest_.row.extent};
      return;
    }
    // Starting a prefetch costs more than it saves on a handful of rows.
    schedule_.prefetch_target = reach_ > cache_ && steps_ >= 16 && !problem_.components.empty();
    schedule_.planes_per_pass = planes_;
    if (strategy == Strategy::split) {
      configure_split();
    } else if (strategy == Strategy::scan) {
      if (nest_.keys.count < threads_) choose_threads(nest_.keys.count);
      schedule_.prefetch_values = row_bytes_ >= kLineBytes;
    } else if (strategy == Strategy::last_writer) {
      schedule_.tables =
          std::clamp<std::int64_t>(steps_ / nest_.keys.count, 1, std::min(threads_, most_tables()));
      schedule_.prefetch_target = false;
      schedule_.prefetch_values = true;
    } else {
      schedule_.prefetch_values = values_exceed_cache();
      if (strategy != Strategy::planned) configure_records();
      schedule_.fuses_copy = keys_tile_a_copy() &&
                             (strategy == Strategy::planned ? flat_key_stride(problem_, nest_) == 1
                                                            : schedule_.slab_steps == steps_);
      schedule_.sorted_parts =
          std::max(threads_ == 1 ? 1 : 8 * threads_,
                   schedule_.fuses_copy ? 4 * byte_count(problem_.out) / cache_ : 1);
    }
    schedule_.bypasses_cache = overflows_cache();
    if (problem_.feed) schedule_.prefetch_values = true;
    schedule_.contiguous_rows = has_contiguous_rows();
    if (planes_are_coarse() && steps_ > kBlockSteps && strategy != Strategy::last_writer) {
      schedule_.planes_per_pass =
          std::clamp<std::int64_t>(cache_ / 2 / std::max(reach_, kLineBytes), 1, planes_);
    }
    if (strategy == Strategy::split && can_stream()) {
      schedule_.streams = true;
      schedule_.planes_per_pass = 1;
    }
    if (!stateless_) shape_tile();
  }

  [[nodiscard]] bool reads_all_before_writing() const {
    switch (schedule_.strategy) {
      case Strategy::split:
        return schedule_.parts == 1 && steps_ <= kBlockSteps && nest_.steps.size() == 1 &&
               stateless_ && !problem_.needs_copy();
      case Strategy::scan:
      case Strategy::planned:
        return false;
      case Strategy::last_writer:
      case Strategy::merge:
        return true;
      default:
        return schedule_.slab_steps == steps_;
    }
  }

  void choose_guard() {
    if (problem_.out_is_disposable || !problem_.can_refuse() || reads_all_before_writing()) return;
    const bool small =
        byte_count(problem_.out) <= std::min(2 * steps_, limit_ / 4) && is_dense(problem_.out);
    const bool room = schedule_.slab_steps == 0;
    schedule_.guard = small && room ? Guard::undo : Guard::check_first;
  }

  // Per worker, the tile's own padding included.
  static constexpr std::int64_t kLeastTileBytes = 4096;
  // For the padding between the pieces of scratch.
  static constexpr std::int64_t kSlack = 4096;

  const Problem& problem_;
  const Options& options_;
  Schedule& schedule_;
  Nest& nest_;
  const Strategy forced_;
  const Spread spread_;
  const std::int64_t cache_;
  const std::int64_t shared_cache_;
  const std::int64_t limit_;

  bool stateless_ = true;
  std::int64_t size_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t planes_ = 0;
  std::int64_t row_bytes_ = 0;
  std::int64_t keys_per_entry_ = 0;
  // The bytes of one plane of the target over which one batch entry's steps may fall.
  std::int64_t reach_ = 0;
  std::int64_t threads_ = 1;
};

}  // namespace

std::optional<std::int64_t> flat_key_stride(const Problem& problem, const Nest& nest) {
  std::int64_t stride = 0;
  std::int64_t finer = 1;
  for (int c = problem.components.size() - 1; c >= 0; --c) {
    const std::int64_t extent = problem.components[c].rule.extent;
    if (finer == 1) stride = nest.key_strides[c];
    if (extent > 1 && nest.key_strides[c] != stride * finer) return std::nullopt;
    finer *= extent;
  }
  return stride;
}

Batch::Batch(const Nest& nest) : keys_per_entry(nest.keys.count) {
  for (; axes < nest.steps.size() && !nest.steps[axes].ordered; ++axes) {
    const StepAxis& axis = nest.steps[axes];
    entries *= axis.extent;
    if (axis.slides == kNoAxis) keys_per_entry -= std::abs(axis.key_stride) * (axis.extent - 1);
  }
  for (int axis = axes; axis < nest.steps.size(); ++axis)
    steps_per_entry *= nest.steps[axis].extent;
}

Schedule::Schedule(const Problem& problem, const Options& options, Spread spread)
    : nest(make_nest(problem, sliding_for(problem, options))) {
  Planner(problem, options, spread, *this).plan();
}

}  // namespace strew::cpu
