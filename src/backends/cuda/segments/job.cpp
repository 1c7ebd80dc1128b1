#include "backends/cuda/segments/job.hpp"

#include <algorithm>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/checked_job.hpp"
#include "backends/cuda/segments/grouper.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "spec/op_table.hpp"

namespace strew::cuda {
namespace {

using Kind = Statistic::Kind;

constexpr DTypeSet kReal = kFloats | kIntegersAndBool;

std::uint64_t bits_of(const Scalar& value) { return read_as<std::uint64_t>(value.bytes.data()); }

// `result` is the type of the output. `takes_raw_nans` says that a NaN of the data may reach the op
// untouched; a copy must keep its bits, which a conversion does not.
bool can_fold(const Reduction& reduction, DType result, bool takes_raw_nans) {
  using enum Op;
  // The kernels pick their op at run time, so any other goes to the general strategies.
  constexpr Op kKnown[] = {set, first, add,   sub,     mul,    div,    min,
                           max, mean,  count, bit_and, bit_or, bit_xor};
  if (std::ranges::find(kKnown, reduction.op) == std::end(kKnown)) return false;
  if (kIntegers.contains(result)) return true;
  const bool copies = reduction.op == Op::set || reduction.op == Op::first;
  return kFloats.contains(result) && !reduction.exact && !(copies && takes_raw_nans);
}

bool can_serve(const Statistic& statistic, DType data) {
  switch (statistic.kind) {
    case Kind::fold:
      return kReal.contains(data) &&
             can_fold(statistic.reduction, statistic.out.dtype, !statistic.skips_nan);
    case Kind::count:
      return !statistic.skips_nan || size_of(data) <= 8;
    case Kind::argmin:
    case Kind::argmax:
      return true;
    default:
      return kReal.contains(data);
  }
}

bool can_serve(const Problem& problem) {
  const Reduction& reduction = problem.reduction;
  const auto& statistics = problem.statistics;
  if (statistics.empty())
    return can_fold(reduction, problem.out.dtype, !problem.values.scale && !reduction.omits_nan);
  return std::ranges::all_of(statistics, [&](const Statistic& statistic) {
    return can_serve(statistic, problem.values.dtype) &&
           !(statistic.is_by_step() && problem.offsets);
  });
}

// Whether the stages for it are integer atomics, which need no sort.
bool has_no_order(const Statistic& statistic) {
  return statistic.kind == Kind::count ||
         (statistic.kind == Kind::fold && kIntegers.contains(statistic.out.dtype) &&
          statistic.reduction.op == Op::add);
}

class SegmentJob final : public CheckedJob {
 public:
  SegmentJob(const Problem& problem, const Options& options, const SegmentLayout& layout)
      : CheckedJob(problem, options), layout_(layout), grouper_(problem, layout_, limits_) {}

  [[nodiscard]] bool is_paired() const { return grouper_.is_paired(); }
  [[nodiscard]] bool sorts() const { return grouper_.sorts(); }
  [[nodiscard]] std::int64_t width() const { return layout_.width(); }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return needs_runs() ? grouper_.scratch_bytes() : 0;
  }

  void describe(Explanation& explanation) const override {
    explanation.backend = "cuda";
    explanation.strategy = needs_runs() ? grouper_.strategy() : "direct";
    explanation.kernel = is_paired() ? "messages/paired" : "messages";
    if (problem_.values.is_plain()) explanation.kernel = "terms";
    explanation.row_elements = layout_.width();
  }

 private:
  [[nodiscard]] bool needs_runs() const {
    return problem_.statistics.empty() ||
           !std::ranges::all_of(problem_.statistics, &Statistic::is_by_step);
  }

  void enqueue(RunContext& context) const override {
    const SegmentRuns runs = needs_runs() ? grouper_.group(context) : SegmentRuns{};
    context.check_indices();
    const Queue queue{context.stream(), status_};
    if (problem_.statistics.empty()) fold_terms(runs, fold_of_problem(), queue);
    for (const Statistic& statistic : problem_.statistics) {
      if (statistic.kind == Kind::fold) {
        fold_terms(runs, fold_of(statistic), queue);
      } else if (statistic.is_by_step()) {
        normalize_steps(layout_.ids(), layout_.steps(), summary_of(statistic), queue);
      } else {
        summarize_runs(runs, summary_of(statistic), queue);
      }
    }
    grouper_.note_use(context.stream());
  }

  [[nodiscard]] TermFold begin_fold(const MutableView& out, const Reduction& reduction) const {
    TermFold fold{};
    fold.out = layout_.by_segment(out);
    fold.data = layout_.by_step(problem_.values);
    fold.term = out.dtype;
    fold.reduction = reduction;
    return fold;
  }

  [[nodiscard]] TermFold with_columns(TermFold fold) const {
    GateMatrices& gate = fold.gate;
    fold.columns = layout_.share_columns({&fold.out, &fold.old, &fold.data, &fold.weights,
                                          &gate.at_sources, &gate.at_targets, &gate.weights});
    return fold;
  }

  [[nodiscard]] TermFold fold_of(const Statistic& statistic) const {
    TermFold fold = begin_fold(statistic.out, statistic.reduction);
    fold.fill = bits_of(statistic.fill);
    fold.reduction.include_self = false;
    fold.reduction.self_count = 0;
    fold.reduction.omits_nan = statistic.skips_nan;
    return with_columns(fold);
  }

  [[nodiscard]] TermFold fold_of_problem() const {
    TermFold fold = begin_fold(problem_.out, problem_.reduction);
    Reduction& reduction = fold.reduction;
    if (const auto& scale = problem_.values.scale) {
      fold.weights = layout_.by_step(*scale);
      fold.term = scale->dtype;
    }
    // Mixed weights make it the call in float32, and a count is converted by way of that too.
    if (size_of(reduction.element) == 2 &&
        (fold.term == DType::float32 || reduction.op == Op::count)) {
      reduction.element = DType::float32;
      if (reduction.running != DType::float64) reduction.running = DType::float32;
    }
    if (problem_.gate) {
      fold.gate = gate_matrices(*problem_.gate, layout_.column_axes());
      const bool is_divisor = reduction.op == Op::count && !reduction.include_self;
      fold.fill = bits_of(scalar_of(problem_.out.dtype, is_divisor ? 1 : 0));
      reduction.include_self = true;
    } else if (problem_.x_is_on_host) {
      fold.fill = bits_of(Scalar(problem_.x.dtype, problem_.x.data));
    } else {
      fold.old = layout_.by_segment(problem_.x);
    }
    return with_columns(fold);
  }

  [[nodiscard]] Summary summary_of(const Statistic& statistic) const {
    const bool is_by_step = statistic.is_by_step();
    Summary summary{};
    summary.out = is_by_step ? layout_.by_step(statistic.out) : layout_.by_segment(statistic.out);
    summary.data = layout_.by_step(problem_.values);
    if (is_by_step) summary.sums = layout_.by_segment(statistic.sums);
    if (is_by_step || statistic.kind == Kind::sum_of_powers)
      summary.shifts = layout_.by_segment(statistic.shifts);
    summary.columns =
        layout_.share_columns({&summary.out, &summary.data, &summary.shifts, &summary.sums});
    summary.fill = bits_of(statistic.fill);
    summary.ddof = statistic.ddof;
    summary.kind = statistic.kind;
    summary.skips_nan = statistic.skips_nan;
    summary.zeros_tie = statistic.zeros_tie;
    return summary;
  }

  SegmentLayout layout_;
  Grouper grouper_;
};

std::unique_ptr<SegmentJob> make_job(const Problem& problem, const Options& options) {
  if (options.tuning.strategy != Strategy::unset || !can_serve(problem)) return nullptr;
  const auto layout = SegmentLayout::of(problem);
  if (!layout) return nullptr;
  const OnDevice current(problem.x.device.id);
  auto job = std::make_unique<SegmentJob>(problem, options, *layout);
  const std::size_t scratch = job->scratch_bytes();
  if (scratch > 0 && scratch + Arena::kAlignment > options.scratch_limit) return nullptr;
  return job;
}

}  // namespace

std::unique_ptr<Job> fuse_segments(const Problem& problem, const Options& options) {
  auto job = make_job(problem, options);
  const auto& statistics = problem.statistics;
  const bool loses = job && job->sorts() && job->width() == 1 && !statistics.empty() &&
                     std::ranges::all_of(statistics, has_no_order);
  return loses ? nullptr : std::move(job);
}

std::unique_ptr<Job> prepare_segments(const Problem& problem, const Options& options) {
  if (problem.offsets) return make_job(problem, options);
  const bool skips_nan = problem.reduction.omits_nan;
  const bool has_pair = problem.plan != nullptr && problem.plan->pairing && problem.values.rows;
  if (!skips_nan && !has_pair) return nullptr;
  // This job visits every segment, which in place could be far more than the call's own work.
  if (!problem.needs_copy() &&
      element_count(problem.out.shape) > element_count(problem.values.loop_shape())) {
    return nullptr;
  }
  auto job = make_job(problem, options);
  // To skip NaNs in rows, the general strategies would make each element a step, and sort those.
  const bool gains = job && (job->is_paired() || (skips_nan && job->width() > 1));
  return gains ? std::move(job) : nullptr;
}

}  // namespace strew::cuda
