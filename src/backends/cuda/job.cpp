#include "backends/cuda/job.hpp"

#include "backends/cuda/method.hpp"
#include "backends/cuda/runtime.hpp"
#include "backends/planned_steps.hpp"

namespace strew::cuda {
namespace {

std::unique_ptr<Method> plan(const Brief& brief, Strategy forced) {
  if (forced == Strategy::sort && brief.problem.direction == Direction::scatter) {
    return plan_sort(brief);
  }
  if (auto method = plan_direct(brief)) return method;
  if (auto method = plan_from_plan(brief)) return method;
  if (auto method = plan_election(brief)) return method;
  return plan_sort(brief);
}

// Keeps the plans whose indices the queued work reads from being released under it.
void note_plans(const Problem& problem, void* stream) {
  for (const Component& component : problem.components) note_plan_use(component.index, stream);
  note_plan_use(problem.x, stream);
  note_plan_use(problem.values, stream);
  if (problem.feed) note_plans(problem.feed->gather, stream);
}

class CudaJob final : public Job {
 public:
  CudaJob(const Problem& problem, const Options& options)
      : problem_(problem), status_(options.index_status) {
    check_status_word(status_);
    const OnDevice current(device());
    if (problem.values.shape.contains(0)) return;
    const Limits* limits = options.tuning.cuda_limits;
    nest_ = make_loop_nest(problem, Sliding::cut);
    method_ = plan({problem, nest_, limits != nullptr ? *limits : Limits{}, options.scratch_limit},
                   options.tuning.strategy);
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

  [[nodiscard]] Survey survey(void* stream) const override {
    const OnDevice current(device());
    return survey_on_host(problem_, static_cast<cudaStream_t>(stream));
  }

  void check(const Resources& resources) const override {
    const OnDevice current(device());
    Pass(problem_, status_, resources, false).check_indices();
  }

  void run(const Resources& resources, bool checked) const override {
    const OnDevice current(device());
    Pass pass(problem_, status_, resources, checked);
    if (method_) {
      method_->run(pass);
    } else {
      pass.check_indices();
      pass.begin_writing();
    }
    note_plans(problem_, resources.stream);
  }

  [[nodiscard]] std::unique_ptr<const Grouping> group(const Resources& resources) const override {
    const OnDevice current(device());
    Pass pass(problem_, nullptr, resources, true);
    auto grouping = method_ ? method_->group(pass) : nullptr;
    wait_for(pass.stream());  // a plan must be whole before any other stream may use it
    return grouping;
  }

 private:
  [[nodiscard]] int device() const { return problem_.x.device.id; }

  const Problem& problem_;
  std::int32_t* status_;
  LoopNest nest_;
  /// Null if there are no values.
  std::unique_ptr<Method> method_;
};

}  // namespace

std::unique_ptr<Job> prepare_job(const Problem& problem, const Options& options) {
  return std::make_unique<CudaJob>(problem, options);
}

}  // namespace strew::cuda
