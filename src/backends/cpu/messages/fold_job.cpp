// Each thread takes whole targets, and folds each one's run of edges in registers.

#include <algorithm>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/messages/edge_lists.hpp"
#include "backends/cpu/messages/job.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "backends/cpu/segments/grouping.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"

namespace strew::cpu::messages {
namespace {

constexpr float kFloatOne = 1;
constexpr double kDoubleOne = 1;

std::int64_t targets_of(const Problem& problem) { return problem.components[0].rule.extent; }

std::int64_t heads_of(const Problem& problem) {
  return std::max(problem.values.heads(),
                  problem.gate ? elements_per_row(problem.gate->weights) : 1);
}

class FoldJob final : public EdgeJob {
 public:
  FoldJob(const Problem& problem, const Options& options, MessageKernel kernel)
      : EdgeJob(problem, options,
                problem.values.extent(0) * (problem.gate ? 2 : 1) + targets_of(problem)),
        kernel_(kernel) {}

  [[nodiscard]] std::size_t scratch_bytes() const override { return lister().scratch_bytes(); }

  void describe(Explanation& explanation) const override {
    describe_as(explanation, EdgeLister::is_planned(problem_) ? Strategy::planned : Strategy::runs,
                lister().is_paired() ? "messages/paired" : "messages");
  }

  void run(const Resources& resources, bool /*checked*/) const override {
    const Ends own = ends();
    const ListedEdges listed = lister(resources.scratch).list(own);
    if (own.refused) refuse_indices(problem_);

    const MessageFold whole = fold_over(listed);
    for_each_part([&](std::int64_t part, std::int64_t parts) {
      const Range share = segments::segments_of_part(whole.runs.offsets, whole.end, part, parts);
      MessageFold fold = whole;
      fold.first = share.begin;
      fold.end = share.end;
      fold.old = old_value();
      kernel_(fold);
    });
    count_elements();
  }

 private:
  [[nodiscard]] EdgeLister lister(std::byte* scratch = nullptr) const {
    return {problem_, workers_, moves_weights(), Arena(scratch)};
  }

  // Read in no order, a weight costs a line from wherever the rows have pushed it.
  [[nodiscard]] bool moves_weights() const {
    const GatheredUpdates& values = problem_.values;
    if (!values.scale || values.heads() != 1 || values.scale->strides[0] == 0 || problem_.gate)
      return false;
    const std::int64_t weights = byte_count(*values.scale);
    const std::int64_t rows = byte_count(values) + byte_count(problem_.out);
    return weights > cache_bytes_ && weights + rows > shared_cache_bytes_ / 6;
  }

  [[nodiscard]] double old_value() const {
    return to_double(Scalar(problem_.x.dtype, problem_.x.data));
  }

  [[nodiscard]] MessageFold fold_over(const ListedEdges& listed) const {
    const GatheredUpdates& values = problem_.values;
    const Reduction& reduction = problem_.reduction;
    const void* one = &kFloatOne;
    if (values.dtype == DType::float64) one = &kDoubleOne;
    MessageFold fold{.runs = listed.runs,
                     .end = targets_of(problem_),
                     .out = static_cast<std::byte*>(problem_.out.data),
                     .out_unit = problem_.out.strides[0],
                     .bypasses_cache = byte_count(problem_.out) > shared_cache_bytes_ / 2,
                     .rows = rows_of(values),
                     .weights = {static_cast<const std::byte*>(one)},
                     .heads = heads_of(problem_),
                     .head_width = width_ / heads_of(problem_),
                     .op = reduction.op,
                     .include_self = reduction.include_self,
                     .self_count = reduction.self_count,
                     .rounds_twice = values.scale && values.scale->dtype != values.dtype,
                     .gate = gate_rows()};
    if (values.scale) fold.weights = weights_of(*values.scale);
    if (listed.weights != nullptr)
      fold.weights = {listed.weights, size_of(values.scale.value().dtype)};
    fold.rows.ahead = std::max(fold.rows.ahead, fold.gate.at_sources.ahead);
    // Only weights need the edges' numbers.
    if (fold.weights.unit == 0 && fold.gate.weights.unit == 0) fold.runs.edges = nullptr;
    return fold;
  }

  const MessageKernel kernel_;
};

// The general strategies take one weight for each edge too. They need no list for each target, and
// no sort for narrow rows.
bool pays(const Problem& problem) {
  if (problem.gate || problem.values.has_rich_scale() || EdgeLister::is_planned(problem))
    return true;
  const std::int64_t row = elements_per_row(problem.values) * size_of(problem.values.dtype);
  return row >= kLineBytes || targets_of(problem) <= problem.values.extent(0);
}

MessageKernel kernel_for(const Problem& problem, const MessageKernels& kernels) {
  const GatheredUpdates& values = problem.values;
  if (!problem.gate) {
    const DType unweighted = values.dtype == DType::float64 ? values.dtype : DType::float32;
    return kernels.fold(problem.reduction, values.scale ? values.scale->dtype : unweighted);
  }
  const std::int64_t own = values.heads();
  const std::int64_t gates = elements_per_row(problem.gate->weights);
  if (own > 1 && gates > 1 && own != gates) return nullptr;
  return kernels.gated_fold(problem.reduction, problem.gate->is_reversed);
}

}  // namespace

std::unique_ptr<Job> prepare_fold(const Problem& problem, const Options& options) {
  if (!is_constant(problem.x) || !problem.needs_copy()) return nullptr;
  if (options.tuning.strategy == Strategy::unset && !pays(problem)) return nullptr;
  const MessageKernel kernel = kernel_for(problem, *kernels_for(isa_of(options.tuning)).messages);
  if (kernel == nullptr) return nullptr;
  auto job = std::make_unique<FoldJob>(problem, options, kernel);
  if (job->scratch_bytes() + Arena::kAlignment > options.scratch_limit) return nullptr;
  return job;
}

}  // namespace strew::cpu::messages
