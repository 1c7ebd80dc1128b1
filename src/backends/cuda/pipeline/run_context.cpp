#include "backends/cuda/pipeline/run_context.hpp"

#include <array>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pipeline/geometry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// A problem whose indices, and nothing else, can be read on the host.
class HostIndices {
 public:
  HostIndices(const Problem& original, cudaStream_t stream) : problem_(original) {
    if (problem_.count_of(problem_.steps) == 0) return;
    for (Component& component : problem_.components) download(component.index, stream);
    if (auto& rows = problem_.values.rows) download(rows->index, stream);
  }

  [[nodiscard]] const Problem& problem() const { return problem_; }

 private:
  void download(View& index, cudaStream_t stream) {
    View whole = index;
    for (const int axis : problem_.steps) whole.shape[axis] = problem_.values.extent(axis);
    index.data = copy_to_host(whole, copies_.emplace_back(), stream).data;
  }

  Problem problem_;
  std::vector<std::vector<std::byte>> copies_;
};

void move_tensor(const MutableView& to, const View& from, const Movement& movement, Queue queue) {
  const Problem copy = copy_problem(to, from);
  const LoopNest nest = make_loop_nest(copy, Sliding::cut);
  move_rows(steps_of(copy, nest), window_to_copy(copy, nest), {}, movement, nullptr, queue);
}

}  // namespace

void check_status_word(const std::int32_t* status) {
  if (reinterpret_cast<std::uintptr_t>(status) % sizeof(*status) != 0) {
    fail_value("the status word must be aligned to 4 bytes");
  }
}

std::int32_t* refusal_word(std::int32_t* status, cudaStream_t stream) {
  if (status != nullptr) return status;
  expect_to_wait(stream, "raising an index error",
                 "pass a status word, or a bounds policy other than \"error\"");
  std::int32_t* word = host_word();
  *word = 0;
  return word;
}

Bytes16 repeated(const std::byte* element, DType dtype) {
  std::array<std::byte, sizeof(Bytes16)> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = element[i % size_of(dtype)];
  return bits_as<Bytes16>(bytes);
}

void fill_tensor(const MutableView& out, const Scalar& value, Queue queue) {
  const View nowhere(nullptr, out.dtype, out.shape, Dims::filled(out.rank(), 0), out.device);
  move_tensor(out, nowhere, {.fill = repeated(value.bytes.data(), out.dtype)}, queue);
}

View copy_to_host(const View& view, std::vector<std::byte>& copy, cudaStream_t stream) {
  View on_host = view;
  on_host.device = {};
  if (view.shape.contains(0)) return on_host;
  std::int64_t low = 0;
  std::int64_t high = size_of(view.dtype);
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  copy.resize(high - low);
  download(copy.data(), bytes_of(view) + low, copy.size(), stream);
  on_host.data = copy.data() - low;
  return on_host;
}

RunContext::RunContext(const Problem& problem, std::int32_t* status, const Resources& resources,
                       bool checked)
    : problem_(problem),
      scratch_(resources.scratch),
      queue_{static_cast<cudaStream_t>(resources.stream), status} {
  if (!checked && problem.can_refuse()) refusal_ = refusal_word(status, stream());
}

bool RunContext::may_write_unchecked() const {
  return problem_.out_is_disposable && queue_.gate == nullptr;
}

void RunContext::check_indices() {
  if (refusal_ == nullptr) return;
  check_steps(tuples_of(problem_), refusal_, stream());
  take_verdict();
}

void RunContext::take_verdict() {
  if (refusal_ != nullptr && queue_.gate == nullptr) {
    wait_for(stream());
    if (*refusal_ != 0) refuse_indices(HostIndices(problem_, stream()).problem());
  }
  refusal_ = nullptr;
}

Queue RunContext::begin_writing() {
  if (!copied_ && problem_.needs_copy()) {
    if (problem_.x_is_on_host) {
      fill_tensor(problem_.out, Scalar(problem_.x.dtype, problem_.x.data), queue_);
    } else {
      move_tensor(problem_.out, problem_.x, {}, queue_);
    }
  }
  copied_ = true;
  return queue_;
}

IndexErrorCounts scan_index_errors_on_host(const Problem& problem, cudaStream_t stream) {
  return scan_index_errors(HostIndices(problem, stream).problem());
}

}  // namespace strew::cuda
