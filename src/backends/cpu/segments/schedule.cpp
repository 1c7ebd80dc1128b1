#include "backends/cpu/segments/schedule.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/schedule/budget.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "backends/cpu/segments/buffers.hpp"
#include "backends/cpu/segments/means.hpp"
#include "backends/cpu/strategies/sorted_steps.hpp"

namespace strew::cpu::segments {
namespace {

constexpr std::int64_t kScratchPerStatistic = 32;
// What the ids and the data take of a core's cache as they pass through.
constexpr std::int64_t kStreamBytes = 512 << 10;

bool has_no_other_way(const Problem& problem) {
  return !problem.statistics.empty() || problem.offsets;
}

class Planner {
 public:
  Planner(const Problem& problem, const Layout& layout, const Recipe& recipe,
          const SegmentKernels& kernels, const Options& options)
      : problem_(problem),
        layout_(layout),
        recipe_(recipe),
        options_(options),
        forced_(options.tuning.strategy),
        cache_(core_cache_for(options)),
        shared_cache_(shared_cache_for(options)),
        steps_(layout.steps),
        segments_(layout.segments) {
    // Strips of equal width, so that none is a sliver.
    set_columns(ceil_div(layout.width, ceil_div(layout.width, kBlockElements / 2)));
    for (const Table& table : recipe.tables) {
      folds_ += table.phase == Phase::first || table.phase == Phase::second ? 1 : 0;
      has_powers_ = has_powers_ || table.of == Table::Of::powers;
    }
    Arena arena;
    Buffers(arena, layout, kernels);
    worker_bytes_ = static_cast<std::int64_t>(arena.used() +
                                              (2 * recipe.tables.size() + 2) * Arena::kAlignment);
  }

  std::optional<Schedule> plan() {
    if ((forced_ == Strategy::unset && !is_worthwhile()) || !find_room()) return std::nullopt;
    schedule_.data_is_near = steps_ * row_ <= cache_;
    schedule_.entries_are_near = segments_ * schedule_.columns * 8 <= cache_ / 2;
    if (threads_ > 1) cut_rows_for_threads();
    if (recipe_.tables.empty()) {
      schedule_.method = Method::by_step;
    } else if (!plan_runs() && !plan_tables()) {
      return std::nullopt;
    }
    return schedule_;
  }

 private:
  void set_columns(std::int64_t columns) {
    schedule_.columns = columns;
    schedule_.windows = layout_.outer_size * ceil_div(layout_.width, columns);
    row_ = columns * size_of(layout_.data.dtype);
    slot_ = busy_slot_ = ordered_slot_ = 0;
    for (const Table& table : recipe_.tables) {
      const std::int64_t bytes = (table.has_columns ? columns : 1) * size_of(table.state);
      slot_ += bytes;
      if (table.phase != Phase::on_demand) busy_slot_ += bytes;
      if (table.is_ordered()) ordered_slot_ = std::max(ordered_slot_, bytes);
    }
  }

  // So few segments do not divide evenly, but long rows do.
  void cut_rows_for_threads() {
    const std::int64_t line = kLineBytes / size_of(layout_.data.dtype);
    if (schedule_.windows == 1 && segments_ < 8 * threads_ && row_ >= 4 * kLineBytes * threads_ &&
        ordered_slot_ > 0)
      set_columns(ceil_div(ceil_div(layout_.width, threads_), line) * line);
  }

  // Every segment of every window is begun and finished, which the general strategies do only for
  // those that are reached.
  [[nodiscard]] bool is_worthwhile() const {
    if (problem_.offsets || recipe_.tables.empty()) return true;
    // The stages that a statistic would take in its place also pass over its table, though faster.
    if (!problem_.statistics.empty()) return segments_ <= 64 * std::max<std::int64_t>(steps_, 1024);
    const Operand& data = layout_.data;
    const bool is_crosswise =
        layout_.width > 1 && data.unit != 0 && std::abs(data.stride) > std::abs(data.unit);
    if (is_crosswise || (layout_.outer_size > 1 && steps_ * layout_.width < kLeastWindowElements))
      return false;
    const Reduction& reduction = problem_.reduction;
    const bool is_new = problem_.needs_copy() && is_constant(problem_.x);
    const bool is_narrow = row_ < kLineBytes;
    if (!reduction.is_stateless() || reduction.omits_nan) {
      if (!is_new) return steps_ >= segments_;
      return is_narrow ? segments_ * busy_slot_ <= kLineBytes * steps_ * layout_.width
                       : 2 * steps_ >= segments_;
    }
    if (steps_ < 2 * segments_) return false;
    if (is_new) return true;
    // Old values are copied to the tables and back, which a few updates each do not repay.
    return is_narrow && steps_ >= 4 * segments_ && segments_ * busy_slot_ <= shared_cache_ / 8;
  }

  bool find_room() {
    const double per_element = has_powers_ || recipe_.tables.empty() ? 1.5 : 0.125 * folds_;
    const auto columns = static_cast<double>(schedule_.columns);
    const double nanoseconds =
        static_cast<double>(steps_) * (0.5 * folds_ + columns * per_element) +
        static_cast<double>(segments_ * busy_slot_) / 16;
    const std::int64_t limit = scratch_limit_of(options_);
    const double all = static_cast<double>(schedule_.windows) * nanoseconds;
    const std::int64_t most = limit / (2 * (worker_bytes_ + slot_));
    // Every thread of a softmax's last pass must fetch the tables from another's cache.
    const bool shares_much = recipe_.tables.empty() && steps_ < 8 * segments_;
    schedule_.workers =
        shares_much ? Workers(options_, all, most) : Workers::for_free_parts(options_, all, most);
    threads_ = schedule_.workers.count();
    worth_waking_ = schedule_.workers.worth_waking();
    const std::int64_t extra = problem_.statistics.empty() ? 0 : kScratchPerStatistic;
    const std::int64_t bound = kScratchPerStep * steps_ + extra * segments_ * schedule_.columns;
    const std::int64_t tile = std::max(cache_ - worker_bytes_, 2 * slot_);
    room_ = std::min(bound + threads_ * tile,
                     limit - threads_ * worker_bytes_ - 8 * std::int64_t{Arena::kAlignment});
    return room_ >= threads_ * slot_;
  }

  // Means in runs need no table of doubles, and divide better among threads than a scan does. But
  // a scan reads long rows faster.
  [[nodiscard]] bool means_repay_a_sort() const {
    if (!schedule_.writes_means || row_ < kLineBytes) return false;
    if (segments_ * busy_slot_ > worth_waking_ * cache_) return true;
    if (worth_waking_ == 1) return schedule_.data_is_near;
    return schedule_.windows == 1 && segments_ >= 8 * threads_ && row_ >= 2 * kLineBytes &&
           row_ <= 8 * kLineBytes;
  }

  // Finding where a run begins, and mistaking where it ends, takes as long as these steps do by id.
  [[nodiscard]] std::int64_t short_run() const {
    if (schedule_.columns == 1) return folds_ > 2 ? 4 : 6;
    if (schedule_.columns <= kNarrowColumns) return schedule_.writes_means ? 4 : 8;
    return schedule_.writes_means || row_ > 2 * kLineBytes ? 0 : 4;
  }

  bool plan_runs() {
    // A batch's tables stay in the cache, and so does its data if a second pass will read it.
    schedule_.batch_slots =
        std::clamp<std::int64_t>(std::min(cache_ / 8, room_ / threads_ / 2) / slot_, 1, segments_);
    schedule_.writes_means = is_mean_of_rows(layout_, recipe_);
    const bool rereads = std::ranges::count(recipe_.tables, Phase::second, &Table::phase) > 0;
    schedule_.batch_steps = rereads ? cache_ / 4 / std::max(row_, kLineBytes / 4) : steps_;
    const std::int64_t spare =
        room_ - threads_ * schedule_.batch_slots * slot_ - (segments_ + 1) * 8;
    if (problem_.offsets) {
      schedule_.method = Method::offsets;
      return spare >= 0;
    }
    if (forced_ == Strategy::tables) return false;

    const std::int64_t tables = segments_ * busy_slot_;
    const bool is_forced = forced_ == Strategy::runs;
    schedule_.short_run = short_run();
    // Short runs are folded by id anyway, so they serve only to divide the work.
    schedule_.looks_for_short_runs = is_forced || worth_waking_ > 1 || tables > cache_;
    const bool is_large = steps_ * schedule_.columns >= 2048;
    const bool runs_pay =
        is_large && steps_ >= std::max<std::int64_t>(schedule_.short_run, 1) * segments_;
    const bool is_wide = row_ >= kLineBytes;
    if (const SortedSteps* plan = planned_runs(problem_, steps_, layout_.id_stride)) {
      schedule_.method = Method::planned;
      if (is_forced || is_wide || (plan->order.empty() && runs_pay)) return true;
    }
    schedule_.looks_for_runs =
        spare >= 0 && (is_forced || runs_pay || (is_large && schedule_.looks_for_short_runs));
    schedule_.method = Method::sort;
    schedule_.chunks =
        std::min(worth_waking_, (spare - 4 * (steps_ + kListPadding)) / (4 * segments_));
    const bool sort_pays =
        is_wide ? tables > (folds_ > 1 || busy_slot_ > row_ ? 2 * worth_waking_ * cache_
                                                            : shared_cache_ / 4)
                : busy_slot_ >= 2 * kLineBytes && tables > shared_cache_ / 2;
    if (schedule_.chunks > 0 &&
        (is_forced || sort_pays || (is_large && steps_ >= segments_ && means_repay_a_sort())))
      return true;
    schedule_.chunks = 0;
    return false;
  }

  // Routing a narrow term to its owner costs as much as folding it into a table that is near.
  [[nodiscard]] bool ordered_tables_repay_a_scan() const {
    const std::int64_t bytes = segments_ * ordered_slot_;
    const bool would_idle = folds_ < threads_;
    if (schedule_.columns == 1)
      return would_idle && bytes > std::max(cache_ / 4, cache_ - kStreamBytes);
    if (would_idle) return row_ >= 2 * kLineBytes || bytes > 2 * first_cache_bytes();
    return row_ >= kLineBytes / 2 || bytes > cache_ / 2;
  }

  [[nodiscard]] bool shares_pay() const {
    if (segments_ * slot_ * threads_ > room_) return false;
    if (options_.tuning.eager_threads) return segments_ * busy_slot_ <= cache_;
    if (steps_ < 2 * threads_ * segments_) return false;
    if (has_powers_ || (ordered_slot_ > 0 && ordered_tables_repay_a_scan())) return false;
    return segments_ * busy_slot_ <= std::max(cache_, shared_cache_ / 4 / threads_);
  }

  bool plan_tables() {
    if (problem_.offsets) return false;
    const std::int64_t windows = schedule_.windows;
    const bool divides = windows % threads_ == 0 || windows >= 4 * threads_;
    schedule_.method = divides ? Method::windows : shares_pay() ? Method::shares : Method::scan;
    schedule_.copies = schedule_.method == Method::scan ? 1 : threads_;
    const std::int64_t most = room_ / schedule_.copies / slot_;
    schedule_.pass_slots = ceil_div(segments_, ceil_div(segments_, most));
    // Where the limit is what keeps the tables small, slabs of sorted steps may need fewer passes.
    const auto slabs = static_cast<std::int64_t>(kScratchPerStep * steps_ / options_.scratch_limit);
    if (slabs > 0 && segments_ / most > 2 * slabs + 1 && forced_ == Strategy::unset &&
        !has_no_other_way(problem_))
      return false;
    // Each thread of a scan reads every id, so beyond these, more would only add to the work.
    if (schedule_.method == Method::scan)
      schedule_.owners = std::min(worth_waking_, std::max<std::int64_t>(8, schedule_.columns));
    schedule_.is_cold = schedule_.pass_slots * busy_slot_ / schedule_.owners >
                        (busy_slot_ <= 16 ? shared_cache_ / 8 : cache_);
    return true;
  }

  const Problem& problem_;
  const Layout& layout_;
  const Recipe& recipe_;
  const Options& options_;
  const Strategy forced_;
  const std::int64_t cache_;
  const std::int64_t shared_cache_;
  const std::int64_t steps_;
  const std::int64_t segments_;
  Schedule schedule_;
  std::int64_t threads_ = 1;
  // A method that adds work for each thread counts only on the threads worth waking.
  std::int64_t worth_waking_ = 1;
  int folds_ = 0;
  bool has_powers_ = false;
  // In bytes: a row of the data; a slot of all tables, of those that are always filled, and of the
  // widest whose order matters; a worker's buffers; and the scratch that is left for the rest.
  std::int64_t row_ = 0;
  std::int64_t slot_ = 0;
  std::int64_t busy_slot_ = 0;
  std::int64_t ordered_slot_ = 0;
  std::int64_t worker_bytes_ = 0;
  std::int64_t room_ = 0;
};

}  // namespace

bool Schedule::may_pay(const Problem& problem, const Options& options) {
  const Strategy forced = options.tuning.strategy;
  if (forced != Strategy::unset) return forced == Strategy::tables || forced == Strategy::runs;
  const Reduction& reduction = problem.reduction;
  // Keys repay a table sooner, since they spare each update the rules for NaN and -0.
  const bool has_keys =
      (reduction.op == Op::min || reduction.op == Op::max) && kFloats.contains(reduction.element);
  const std::int64_t least_plain_steps = has_keys ? 1 << 10 : 1 << 14;
  return has_no_other_way(problem) ||
         (reduction.op != Op::set &&
          (!reduction.is_stateless() || problem.count_of(problem.steps) >= least_plain_steps));
}

Order Schedule::guess_order(const Ids& ids) const {
  if (!looks_for_runs || !ids.look_sorted()) return Order::unsorted;
  if (!ids.look_short(short_run)) return Order::long_runs;
  return looks_for_short_runs ? Order::short_runs : Order::unsorted;
}

std::optional<Schedule> Schedule::of(const Problem& problem, const Layout& layout,
                                     const Recipe& recipe, const SegmentKernels& kernels,
                                     const Options& options) {
  return Planner(problem, layout, recipe, kernels, options).plan();
}

}  // namespace strew::cpu::segments
