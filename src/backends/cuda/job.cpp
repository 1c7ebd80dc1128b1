#include "backends/cuda/job.hpp"

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "backends/cuda/strategies/method.hpp"
#include "backends/planned_steps.hpp"
#include "base/arena.hpp"

namespace strew::cuda {
namespace {

// Keeps the plans whose indices the queued work reads from being released under it.
void note_plans(const Problem& problem, void* stream) {
  for (const Component& component : problem.components) note_plan_use(component.index, stream);
  note_plan_use(problem.x, stream);
  note_plan_use(problem.values, stream);
  if (const auto& rows = problem.values.rows) note_plan_use(rows->index, stream);
}

class CudaJob final : public Job {
 public:
  CudaJob(const Problem& problem, const Options& options)
      : problem_(problem),
        status_(options.index_status),
        limits_(options.tuning.cuda_limits != nullptr ? *options.tuning.cuda_limits : Limits{}),
        scratch_limit_(options.scratch_limit),
        must_sort_(options.tuning.strategy == Strategy::sort &&
                   problem.direction == Direction::scatter) {
    check_status_word(status_);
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

  [[nodiscard]] IndexErrorCounts scan_index_errors(void* stream) const override {
    const OnDevice current(device());
    return scan_index_errors_on_host(problem_, static_cast<cudaStream_t>(stream));
  }

  void check(const Resources& resources) const override {
    const OnDevice current(device());
    check_row_index(resources);
    RunContext(problem_, status_, resources, false).check_indices();
  }

  void run(const Resources& resources, bool checked) const override {
    const OnDevice current(device());
    if (!checked) check_row_index(resources);
    RunContext context(problem_, status_, resources, checked);
    if (expects_alignment_ && !has_aligned_elements(problem_, nest_)) {
      run_unaligned(context.stream(), checked);
    } else if (method_) {
      method_->run(context);
    } else {
      context.check_indices();
      context.begin_writing();
    }
    note_plans(problem_, resources.stream);
  }

  [[nodiscard]] std::unique_ptr<const Grouping> group(const Resources& resources) const override {
    const OnDevice current(device());
    RunContext context(problem_, nullptr, resources, true);
    auto grouping = method_ ? method_->group(context) : nullptr;
    wait_for(context.stream());  // a plan must be whole before any other stream may use it
    return grouping;
  }

 private:
  [[nodiscard]] int device() const { return problem_.x.device.id; }

  [[nodiscard]] std::unique_ptr<Method> plan() const {
    const CallTraits call{problem_, nest_, limits_, scratch_limit_};
    if (must_sort_) return plan_sort(call);
    if (auto method = plan_direct(call)) return method;
    if (auto method = plan_from_plan(call)) return method;
    if (auto method = plan_last_writer(call)) return method;
    return plan_sort(call);
  }

  void check_row_index(const Resources& resources) const {
    if (!problem_.values.can_refuse()) return;
    const Problem gather = row_gather(problem_);
    RunContext(gather, status_, resources, false).check_indices();
  }

  // The tensors have moved to where their elements are unaligned, which rules out atomics and whole
  // loads. No framework makes such tensors, so the scratch that they need is not set aside.
  void run_unaligned(cudaStream_t stream, bool checked) const {
    const std::unique_ptr<Method> method = plan();
    const StreamMemory scratch(device(), method->scratch_bytes() + Arena::kAlignment, stream);
    RunContext context(problem_, status_, {Arena::align(scratch.data()), stream}, checked);
    method->run(context);
  }

  const Problem& problem_;
  std::int32_t* status_;
  Limits limits_;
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
