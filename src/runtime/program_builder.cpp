#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/registry.hpp"
#include "base/arena.hpp"
#include "base/execution_options.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/batching.hpp"
#include "lowering/lower.hpp"
#include "runtime/passes.hpp"
#include "runtime/program.hpp"
#include "runtime/shapes.hpp"

// From requests to the stages of a `Program`.

namespace strew {
namespace {

// Preparing a job depends on which tensors overlap, so temporaries get addresses no real one has.
constexpr std::uintptr_t kPlaceholder = std::uintptr_t{1} << 62U;

Device device_of(const Request& request) {
  return request.omits_x ? request.updates.device : request.x.device;
}

// A variant that is made without arguments would first clear all 8 KB of itself.
template <class Stages>
Program::Stage& append_stage(Stages& stages) {
  return std::get<Program::Stage>(stages.emplace_back(std::in_place_type<Program::Stage>));
}

// A request's index and updates for the whole batch, if it has a `Mapping`, and else as they are.
class WholeOperands {
 public:
  explicit WholeOperands(Request& request) : request_(request) {}

  [[nodiscard]] const View& index() const {
    return request_.mapping != nullptr ? request_.mapping->indices[0] : request_.indices;
  }

  [[nodiscard]] const View& updates() const {
    return request_.mapping != nullptr ? request_.mapping->values : request_.updates;
  }

  void replace_index(const View& whole) {
    request_.indices = first_example(index_ = whole);
    mapping_.indices = {&index_, 1};
  }

  void replace_updates(const View& whole) {
    request_.updates = first_example(whole);
    mapping_.values = whole;
  }

 private:
  // Also points the request at `mapping_`, a copy of its mapping that may be changed.
  View first_example(const View& whole) {
    if (request_.mapping != nullptr) mapping_ = *std::exchange(request_.mapping, &mapping_);
    return example_of(whole, Dims::filled(mapping_.examples.size(), 0));
  }

  Request& request_;
  Mapping mapping_;
  View index_;
};

}  // namespace

Program::Program(std::string_view name, Device device, const Options& options, Purpose purpose)
    : name_(name),
      device_(device),
      options_(execution_options(options)),
      purpose_(purpose),
      backend_(select_backend(device, options.backend)),
      temporaries_at_(kPlaceholder) {}

std::unique_ptr<Program> Program::of(std::span<const Request> requests, Purpose purpose) {
  if (requests.empty()) fail_value("a call needs at least one tensor to work on");
  const Request& first = requests[0];
  return named(operator_of(first).name, [&] {
    auto program =
        std::make_unique<Program>(first.row->name, device_of(first), first.options, purpose);
    program->add(requests);
    return program;
  });
}

MutableView Program::temporary(DType dtype, const Dims& shape) {
  MutableView view(nullptr, dtype, shape);
  const auto bytes = static_cast<std::size_t>(byte_count(view));
  if (bytes > kPlaceholder / 2 - temporary_bytes_) {
    throw Error(ErrorKind::memory, concat("could not allocate ", dtype, " of shape ", shape));
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  view.data = reinterpret_cast<void*>(kPlaceholder + temporary_bytes_);
  view.device = device_;
  if (temporary_bytes_ == 0 || byte_count(view) > byte_count(largest_temporary_)) {
    largest_temporary_ = view;
  }
  temporary_bytes_ += Arena::rounded(std::max<std::size_t>(bytes, 1));
  return view;
}

View Program::on_host(const Scalar& value, const Dims& shape) {
  Bytes16& element = constants_.emplace_front();
  std::memcpy(&element, value.bytes.data(), sizeof(element));
  return {&element, value.dtype, shape, Dims::filled(shape.size(), 0), device_};
}

View Program::constant(const Scalar& value, const Dims& shape) {
  if (device_.kind == Device::Kind::cpu) return on_host(value, shape);
  const MutableView element = temporary(value.dtype, {});
  upload(*this, element, value);
  return {element.data, value.dtype, shape, Dims::filled(shape.size(), 0), device_};
}

void Program::add(Pass pass) { stages_.emplace_back(std::move(pass)); }

void Program::add(std::span<const Request> requests) {
  for (const Request& request : requests) {
    if (device_of(request) != device_) {
      fail_value("the tensors are on both ", device_, " and ", device_of(request));
    }
  }
  const auto try_expand = operator_of(requests[0]).try_expand;
  if (try_expand != nullptr && try_expand(requests, *this)) return;
  Stages group;
  for (Request request : requests) {
    const Operator& op_def = operator_of(request);
    if (op_def.offsets_extent != nullptr) {
      // An element outside the offsets gets the id -1, which no policy may bring into a segment.
      request.options.negative = Negative::unset;
      request.options.bounds = Bounds::unset;
    }
    supply_operands(request);
    if (op_def.expand == nullptr) {
      Stage& stage = append_stage(group);
      lower(request, stage);
      if (requests.size() > 1 && (stage.problem.values.has_rich_scale() || stage.problem.gate)) {
        fail_value("only weights of one element for each edge, of the dtype of x, can be joined ",
                   "with other requests");
      }
    } else if (requests.size() == 1) {
      return op_def.expand(request, *this);
    } else {
      fail_value(op_def.name, " takes several passes, and cannot be joined with other requests");
    }
  }
  plan(group);
}

void Program::supply_operands(Request& request) {
  const Operator& op_def = *request.row;
  if (request.value) request.updates = constant(*request.value);
  if (!request.omits_x) return;
  if (op_def.start == nullptr) fail_value("x is omitted, but this operator needs one");
  check_view(request.updates, op_def.data_name);
  const Dims shape = op_def.segment_axes != nullptr ? table_shape(request) : request.out.shape;
  if (op_def.converts_data) {
    check_on(device_, request.out, "out");
    request.updates = converted(*this, request.updates, request.out.dtype);
  }
  request.x.dtype = request.updates.dtype;
  const Scalar start = op_def.start(request);
  // A single scatter takes the element by value, which saves a GPU one launch.
  request.omits_x = op_def.expand == nullptr;
  request.x = request.omits_x ? on_host(start, shape) : constant(start, shape);
}

void Program::lower(Request& request, Stage& stage) {
  const Operator& op_def = *request.row;
  WholeOperands whole(request);
  if (op_def.offsets_extent != nullptr) {
    const std::int64_t extent = op_def.offsets_extent(request);
    if (lower_on_offsets(request, extent, stage)) return;
    whole.replace_index(segment_of_each(*this, whole.index(), extent));
  }
  if (request.scale) {
    infer_shape(request);  // so that an error describes the caller's tensors, not `scaled`
    const MutableView scaled = temporary(request.updates.dtype, whole.updates().shape);
    add(elementwise(scaled, whole.updates(), constant(*request.scale), Op::mul, options_));
    whole.replace_updates(scaled);
    request.scale.reset();
  }

  if (main_ == nullptr && !op_def.is_auxiliary) {
    main_ = &stage;
    if (purpose_ == Purpose::inspect) {
      purpose_ = Purpose::check;
      inspected_ = std::make_unique<Inspected>();
      inspected_->key.assign(request.key.begin(), request.key.end());
      inspected_->request = request;
      inspected_->request.key = inspected_->key;
      inspected_->request.mapping = nullptr;
    }
  }
  lowering::validate_and_default(request);
  lowering::lower(request, stage.problem);
  stage.form = request.row->form;
  stage.op = request.op;
  stage.options = request.options;
}

bool Program::adopt_if_fused(const Request& lowered, Problem& problem, Stage& stage) {
  bool overlaps = false;
  problem.for_each_input([&](const View& input) {
    overlaps = overlaps || may_overlap(input, problem.out);
    for (const Statistic& statistic : problem.statistics) {
      // Each element is read before its own result is written.
      const bool is_in_place = statistic.is_by_step() && &input == &problem.values &&
                               same_elements(input, statistic.out);
      overlaps = overlaps || (!is_in_place && may_overlap(input, statistic.out));
    }
  });
  if (overlaps && purpose_ == Purpose::run) return false;
  stage.problem = std::move(problem);
  if (purpose_ == Purpose::run) {
    stage.job = backend_.fuse(stage.problem, lowered.options);
    if (!stage.job) {
      stage.problem = {};
      return false;
    }
  }
  stage.form = lowered.row->form;
  stage.op = lowered.op;
  stage.options = lowered.options;
  return true;
}

bool Program::lower_on_offsets(Request request, std::int64_t extent, Stage& stage) {
  const View offsets = request.indices;
  if (purpose_ != Purpose::run || request.mapping != nullptr || request.scale ||
      offsets.rank() != 1)
    return false;
  check_on(device_, offsets, "indptr");
  request.indices = nowhere(DType::int64, {extent}, device_);
  Problem problem;
  lowering::validate_and_default(request);
  lowering::lower(request, problem);
  problem.offsets = offsets;
  if (problem.components[0].rule.extent != offsets.shape[0] - 1 ||
      !adopt_if_fused(request, problem, stage)) {
    return false;
  }
  if (main_ == nullptr) main_ = &stage;
  return true;
}

bool Program::add_fused(Request scatter, std::vector<Statistic> statistics,
                        const std::optional<View>& offsets) {
  if (purpose_ != Purpose::run) return false;
  scatter.x = scatter.out = nowhere(scatter.updates.dtype, scatter.x.shape, device_);
  scatter.op = Op::set;
  scatter.options.nan = Nan::unset;
  Problem problem;
  lowering::validate_and_default(scatter);
  lowering::lower(scatter, problem);
  // What `explain` reports.
  problem.reduction = statistics.at(0).reduction;
  scatter.op = problem.reduction.op;
  problem.statistics = std::move(statistics);
  problem.offsets = offsets;
  return add_fused(scatter, std::move(problem));
}

bool Program::add_fused(const Request& lowered, Problem problem) {
  if (purpose_ == Purpose::inspect) return false;
  Stages group;
  Stage& stage = append_stage(group);
  if (!adopt_if_fused(lowered, problem, stage)) return false;
  if (main_ == nullptr) main_ = &stage;
  plan(group);
  return true;
}

void Program::describe_as(const Problem& problem) {
  if (main_ == nullptr) described_ = std::make_unique<const Problem>(problem);
}

// An input that overlaps an output of the group is first copied to a temporary.
void Program::plan(Stages& group) {
  const auto is_overwritten = [&](const View& input) {
    return std::ranges::any_of(group, [&](const auto& member) {
      return may_overlap(input, std::get<Stage>(member).problem.out);
    });
  };
  const auto protect = [&](View& input) {
    const View source = without_repeats(input);
    const MutableView copy = temporary(source.dtype, source.shape);
    auto& copying = append_stage(stages_);
    copying.problem = copy_problem(copy, source);
    copying.options = options_;
    plan(copying);
    input.data = copy.data;
    for (int axis = 0; axis < input.rank(); ++axis) {
      input.strides[axis] = copy.shape[axis] == 1 ? 0 : copy.strides[axis];
    }
  };
  for (auto& member : group) {
    auto& stage = std::get<Stage>(member);
    stage.group_size = &member == &group.front() ? group.size() : 0;
    if (purpose_ == Purpose::check) continue;
    stage.problem.for_each_input([&](View& input) {
      if (!is_overwritten(input)) return;
      protect(input);
      stage.job.reset();
    });
    plan(stage);
  }
  stages_.splice(stages_.end(), group);
}

void Program::plan(Stage& stage) {
  if (const Support support = backend_.supports(stage.problem); !support) {
    fail_value(support.why_not);
  }
  if (!stage.job) stage.job = backend_.prepare(stage.problem, stage.options);
  scratch_bytes_ = std::max(scratch_bytes_, stage.job->scratch_bytes());
}

}  // namespace strew
