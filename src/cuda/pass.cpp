#include "cuda/pass.hpp"

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "core/layout.hpp"
#include "cuda/geometry.hpp"
#include "cuda/runtime.hpp"

namespace strew::cuda {
namespace {

// A problem whose indices, and nothing else, can be read on the host.
class HostIndices {
 public:
  HostIndices(const Problem& original, cudaStream_t stream) : problem_(original) {
    if (problem_.count_of(problem_.steps) == 0) return;
    for (Component& component : problem_.components) fetch(component.index, stream);
    wait_for(stream);
  }

  [[nodiscard]] const Problem& problem() const { return problem_; }

 private:
  void fetch(View& index, cudaStream_t stream) {
    std::int64_t low = 0;
    std::int64_t high = size_of(index.dtype);
    for (const int axis : problem_.steps) {
      const std::int64_t reach = (problem_.values.shape[axis] - 1) * index.strides[axis];
      (reach < 0 ? low : high) += reach;
    }
    std::vector<std::byte>& copy = copies_.emplace_back(high - low);
    expect_success(cudaMemcpyAsync(copy.data(), bytes_of(index) + low, copy.size(),
                                   cudaMemcpyDeviceToHost, stream),
                   "read the indices");
    index.data = copy.data() - low;
  }

  Problem problem_;
  std::vector<std::vector<std::byte>> copies_;
};

}  // namespace

Pass::Pass(const Problem& problem, std::int32_t* status, const Resources& resources, bool checked)
    : problem_(problem),
      scratch_(resources.scratch),
      queue_{static_cast<cudaStream_t>(resources.stream), status} {
  if (checked || !problem.can_refuse()) return;
  refusal_ = status;
  if (status != nullptr) return;
  if (is_capturing(stream())) {
    fail_value(
        "raising an index error means waiting for the GPU, which a stream that is being captured "
        "cannot do; pass a status word, or a bounds policy other than \"error\"");
  }
  refusal_ = host_word();
  *refusal_ = 0;
}

bool Pass::may_write_unchecked() const {
  return problem_.out_is_disposable && queue_.gate == nullptr;
}

void Pass::check_indices() {
  if (refusal_ == nullptr) return;
  check_steps(tuples_of(problem_), refusal_, stream());
  take_verdict();
}

void Pass::take_verdict() {
  if (refusal_ != nullptr && queue_.gate == nullptr) {
    wait_for(stream());
    if (*refusal_ != 0) refuse_indices(HostIndices(problem_, stream()).problem());
  }
  refusal_ = nullptr;
}

Queue Pass::begin_writing() {
  if (!copied_ && problem_.needs_copy()) {
    const Problem copy = copy_problem(problem_.out, problem_.x);
    const Nest nest = make_nest(copy, Sliding::cut);
    move_rows(steps_of(copy, nest), window_to_copy(copy, nest), {}, {}, nullptr, queue_);
  }
  copied_ = true;
  return queue_;
}

Survey survey_on_host(const Problem& problem, cudaStream_t stream) {
  if (is_capturing(stream)) fail_value("the indices cannot be read while the stream is captured");
  return survey_indices(HostIndices(problem, stream).problem());
}

}  // namespace strew::cuda
