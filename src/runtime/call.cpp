#include "strew/call.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <forward_list>
#include <optional>

#include "backends/registry.hpp"
#include "base/arena.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/once.hpp"
#include "base/recycling.hpp"
#include "lowering/lower.hpp"
#include "runtime/signature.hpp"
#include "runtime/workspace.hpp"

namespace strew {
namespace {

// Lists keep each problem at one address, for its job to refer to.
struct Part {
  Part() {}  // NOLINT(modernize-use-equals-default): see InlineVector
  Problem problem;
  Op op = Op::unset;
  Options options;
  std::unique_ptr<Job> job;
};

// An input that overlaps an output, and is read from a copy in the workspace instead.
struct Snapshot {
  View* input;
  std::size_t offset;
  Problem copy;
  std::unique_ptr<Job> job;
};

const Operator& row_of(const Request& request) {
  if (request.row == nullptr) fail_value("the request names no operator");
  return *request.row;
}

}  // namespace

struct Call::State final : Recycled<State> {
  State() {}  // NOLINT(modernize-use-equals-default): see InlineVector

  const Operator* row = nullptr;
  const DeviceBackend* backend = nullptr;
  std::forward_list<Part, Recycling<Part>> parts;
  std::forward_list<Snapshot> snapshots;
  Arena snapshot_space;
  std::size_t scratch_bytes = 0;
  // Present if the next call may take this one over.
  std::optional<Signature> signature;

  static std::unique_ptr<State> swap_with_last(std::unique_ptr<State> state) {
    static std::atomic<State*> last{nullptr};
    return std::unique_ptr<State>(last.exchange(state.release()));
  }

  // Null if the last call was of another signature.
  static std::unique_ptr<State> take_over_last(const Request& request) {
    // Planning starts the threads, which a forked child lacks.
    once([] { return pthread_atfork(nullptr, nullptr, [] { swap_with_last(nullptr); }); });
    std::unique_ptr<State> last = swap_with_last(nullptr);
    if (!last || !last->signature->fits(request)) return nullptr;
    last->signature->move_to(request, last->parts.front().problem);
    return last;
  }

  void lower(std::span<const Request> requests) {
    auto last = parts.before_begin();
    for (Request request : requests) {
      row_of(request);
      lowering::settle(request);
      last = parts.emplace_after(last);
      lowering::lower(request, last->problem);
      last->op = request.op;
      last->options = request.options;
      if (request.x.device != requests[0].x.device) {
        fail_value("the tensors are on both ", requests[0].x.device, " and ", request.x.device);
      }
    }
    backend = &select_backend(requests[0].x.device, requests[0].options.backend);
  }

  std::unique_ptr<Job> prepare(const Problem& problem, const Options& options) {
    if (const Support support = backend->supports(problem); !support) fail_value(support.why_not);
    auto job = backend->prepare(problem, options);
    scratch_bytes = std::max(scratch_bytes, job->scratch_bytes());
    return job;
  }

  void protect(View& input, const Options& options) {
    const auto overlaps = [&](const Part& part) { return may_overlap(input, part.problem.out); };
    if (std::ranges::none_of(parts, overlaps)) return;
    const View source = without_repeats(input);
    MutableView copy(nullptr, source.dtype, source.shape);
    copy.device = source.device;
    snapshots.push_front({&input, snapshot_space.used(), copy_problem(copy, source), nullptr});
    snapshots.front().job = prepare(snapshots.front().copy, options);
    snapshot_space.take<std::byte>(byte_count(copy));
    input.data = nullptr;
    for (int axis = 0; axis < input.rank(); ++axis) {
      input.strides[axis] = copy.shape[axis] == 1 ? 0 : copy.strides[axis];
    }
  }

  void plan() {
    for (Part& part : parts) {
      part.problem.for_each_input([&](View& input) { protect(input, part.options); });
      part.job = prepare(part.problem, part.options);
    }
  }

  [[nodiscard]] std::size_t workspace_size() const {
    const std::size_t bytes = snapshot_space.used() + scratch_bytes;
    return bytes == 0 ? 0 : bytes + Arena::kAlignment;
  }

  // Returns what is left of the workspace for the jobs.
  Resources take_snapshots(std::byte* workspace, void* stream) {
    if (workspace_size() == 0) return {nullptr, stream};
    workspace = Arena::align(workspace);
    const Resources resources{workspace + snapshot_space.used(), stream};
    for (Snapshot& snapshot : snapshots) {
      Problem& copy = snapshot.copy;
      snapshot.input->data = copy.x.data = copy.target.data = copy.out.data =
          workspace + snapshot.offset;
      snapshot.job->run(resources, true);
    }
    return resources;
  }

  void run(std::byte* workspace, void* stream) {
    const Resources resources = take_snapshots(workspace, stream);
    const bool several = std::next(parts.begin()) != parts.end();
    if (several) {
      for (const Part& part : parts) part.job->check(resources);
    }
    for (const Part& part : parts) part.job->run(resources, several);
  }

  [[nodiscard]] auto allocate(std::size_t bytes) const {
    const Device device = parts.front().problem.x.device;
    void* stream = parts.front().options.stream;
    const auto release = [=, this](std::byte* memory) { backend->release(memory, device, stream); };
    return std::unique_ptr<std::byte, decltype(release)>(
        bytes == 0 ? nullptr : backend->allocate(bytes, device, stream), release);
  }
};

Dims result_shape(const Request& request) {
  return named(row_of(request).name, [&] {
    Request settled = request;
    lowering::settle(settled);
    return request.row->direction == Direction::scatter ? request.x.shape
                                                        : lowering::gathered_shape(settled);
  });
}

Call::Call(const Request& request) : Call(std::span(&request, 1)) {}

Call::Call(std::span<const Request> requests) {
  if (requests.empty()) fail_value("a call needs at least one tensor to work on");
  named(row_of(requests[0]).name, [&] {
    const bool may_repeat = requests.size() == 1 && Signature::can_describe(requests[0]);
    if (may_repeat) state_ = State::take_over_last(requests[0]);
    if (state_) return;
    state_ = std::make_unique<State>();
    state_->row = requests[0].row;
    state_->lower(requests);
    state_->plan();
    if (may_repeat && state_->snapshots.empty()) state_->signature.emplace(requests[0]);
  });
}

Call::Call(Call&& other) noexcept = default;
Call& Call::operator=(Call&& other) noexcept = default;

Call::~Call() {
  if (state_ && state_->signature) State::swap_with_last(std::move(state_));
}

std::size_t Call::workspace_size() const { return state_->workspace_size(); }

std::int64_t Call::work() const {
  std::int64_t elements = 0;
  for (const Part& part : state_->parts) {
    const Problem& problem = part.problem;
    elements += problem.count_of(problem.steps) *
                std::max<std::int64_t>(problem.count_of(problem.window), 1);
    if (problem.needs_copy()) elements += element_count(problem.x.shape);
  }
  return elements;
}

Explanation Call::explain() const {
  return named(state_->row->name, [&] {
    const Part& part = state_->parts.front();
    const Problem& problem = part.problem;
    const Reduction& reduction = problem.reduction;
    const auto workspace = state_->allocate(state_->snapshots.empty() ? 0 : workspace_size());
    if (workspace) state_->take_snapshots(workspace.get(), part.options.stream);
    const IndexErrorCounts errors = part.job->scan_index_errors(part.options.stream);

    Explanation explanation;
    explanation.name = state_->row->name;
    explanation.form = state_->row->form;
    explanation.op = problem.direction == Direction::scatter ? part.op : Op::unset;
    explanation.negative = part.options.negative;
    explanation.bounds = part.options.bounds;
    explanation.accumulator =
        reduction.exact ? name_of(Accumulator::exact) : name_of(reduction.running);
    explanation.x_elements = element_count(problem.x.shape);
    explanation.x_strides = row_major_strides(problem.x.shape, DType::bytes1);
    explanation.steps = problem.count_of(problem.steps);
    explanation.index_depth = problem.components.size();
    explanation.window_elements = problem.count_of(problem.window);
    explanation.skipped = errors.skipped;
    explanation.out_of_range = errors.out_of_range;
    explanation.scratch_bytes = workspace_size();
    part.job->describe(explanation);
    return explanation;
  });
}

void Call::run() {
  named(state_->row->name, [&] {
    const auto workspace = state_->allocate(workspace_size());
    state_->run(workspace.get(), state_->parts.front().options.stream);
  });
}

void Call::run(std::span<std::byte> workspace, void* stream) {
  named(state_->row->name, [&] {
    check_workspace(workspace, workspace_size());
    state_->run(workspace.data(),
                stream != nullptr ? stream : state_->parts.front().options.stream);
  });
}

}  // namespace strew
