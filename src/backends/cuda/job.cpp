#include "backends/cuda/job.hpp"

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/checked_job.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/strategies/method.hpp"
#include "base/arena.hpp"

namespace strew::cuda {
namespace {

class CudaJob final : public CheckedJob {
 public:
  CudaJob(const Problem& problem, const Options& options)
      : CheckedJob(problem, options),
        scratch_limit_(options.scratch_limit),
        must_sort_(options.tuning.strategy == Strategy::sort &&
                   problem.direction == Direction::scatter) {
    const OnDevice current(device());
    if (problem.values.is_empty()) return;
    nest_ = make_loop_nest(problem, Sliding::cut);
    method_ = plan();
    expects_alignment_ = has_aligned_elements(problem, nest_);
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return method_ ? method_->scratch_bytes() : 0;
  }

  void describe(Explanation& explanation) const override {
    explanation.backend = "cuda";
    explanation.strategy = method_ ? method_->strategy() : "none";
    explanation.kernel = method_ ? method_->kernel() : "none";
    explanation.row_elements = nest_.row.extent;
  }

  [[nodiscard]] std::unique_ptr<const Grouping> group(const Resources& resources) const override {
    const OnDevice current(device());
    RunContext context(problem_, nullptr, resources, true);
    auto grouping = method_ ? method_->group(context) : nullptr;
    wait_for(context.stream());  // a plan must be whole before any other stream may use it
    return grouping;
  }

 private:
  void enqueue(RunContext& context) const override {
    if (expects_alignment_ && !has_aligned_elements(problem_, nest_)) {
      run_unaligned(context);
    } else if (method_) {
      method_->run(context);
    } else {
      context.check_indices();
      context.begin_writing();
    }
  }

  [[nodiscard]] std::unique_ptr<Method> plan() const {
    const CallTraits call{problem_, nest_, limits_, scratch_limit_};
    if (must_sort_) return plan_sort(call);
    if (auto method = plan_direct(call)) return method;
    if (auto method = plan_from_plan(call)) return method;
    if (auto method = plan_last_writer(call)) return method;
    return plan_sort(call);
  }

  // The tensors have moved to where their elements are unaligned, which rules out atomics and whole
  // loads. No framework makes such tensors, so the scratch that they need is not set aside.
  void run_unaligned(const RunContext& given) const {
    cudaStream_t stream = given.stream();
    const std::unique_ptr<Method> method = plan();
    const StreamMemory scratch(device(), method->scratch_bytes() + Arena::kAlignment, stream);
    RunContext context(problem_, status_, {Arena::align(scratch.data()), stream},
                       given.refusal() == nullptr);
    method->run(context);
  }

  std::size_t scratch_limit_;
  bool must_sort_;
  bool expects_alignment_ = false;
  LoopNest nest_;
  /// Null if there are no values.
  std::unique_ptr<Method> method_;
};

}  // namespace

std::unique_ptr<Job> prepare_job(const Problem& problem, const Options& options) {
  return std::make_unique<CudaJob>(problem, options);
}

}  // namespace strew::cuda
