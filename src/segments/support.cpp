#include "segments/support.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "call/backends.hpp"
#include "core/accelerator.hpp"
#include "core/float_mode.hpp"
#include "core/formats.hpp"
#include "core/index_rules.hpp"
#include "core/layout.hpp"
#include "core/planned_index.hpp"
#include "strew/call.hpp"

namespace strew {
namespace {

thread_local StepRunner::Function step_runner = nullptr;

// Integers are little-endian, so a narrow one is the start of a wide one.
template <class T>
Scalar scalar_from(DType dtype, T element) {
  std::array<std::byte, 16> bytes{};
  write_at(bytes.data(), element);
  return {dtype, bytes.data()};
}

std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }

std::size_t bytes_for(const MutableView& dense) {
  return static_cast<std::size_t>(std::max<std::int64_t>(element_count(dense.shape), 1) *
                                  size_of(dense.dtype));
}

void run_call(std::span<const Request> requests) {
  Call call(requests);
  const Workspace::Piece scratch(requests[0].x.device, call.workspace_size());
  if (Workspace::is_rehearsal()) return;
  if (scratch.data() == nullptr) return call.run();
  call.run({scratch.data(), call.workspace_size()});
}

// Any negative number if no id is 0 or more.
Int128 largest_id(const View& ids, const Options& options, std::string_view name) {
  if (const Accelerator* accelerator = accelerator_for({ids}, options)) {
    const auto largest = accelerator->largest_id(ids, options.stream);
    return largest ? Int128{*largest} : -1;
  }
  View distinct = without_repeats(ids);
  for (int axis = distinct.rank() - 1; axis >= 0; --axis) {
    if (distinct.shape[axis] == 1) distinct = select(distinct, axis, 0);
  }
  Dims tuples = distinct.shape;
  tuples.push_back(0);
  Scalar largest = lowest_of(ids.dtype);
  const MutableView out(largest.bytes.data(), ids.dtype, {});
  const Operator row{.name = name, .form = Form::nd, .op = Op::max};
  Call({.row = &row,
        .out = out,
        .x = out,
        .indices = View(nullptr, DType::int64, tuples),
        .updates = distinct,
        .options = execution_options(options)})
      .run();
  return read_index(out.data, ids.dtype).value;
}

}  // namespace

Scalar scalar_of(DType dtype, double value) {
  const DefaultFloatMode mode;
  // Volatile, or the compiler may round before the mode is set.
  const volatile double held = value;
  switch (dtype) {
    case DType::float16:
      return scalar_from(dtype, convert<Half>(held));
    case DType::bfloat16:
      return scalar_from(dtype, convert<BFloat16>(held));
    case DType::float32:
    case DType::complex64:
      return scalar_from(dtype, convert<float>(held));
    case DType::float64:
    case DType::complex128:
      return scalar_from(dtype, value);
    default:
      if (kOpaque.contains(dtype) && value != 0) fail_type(dtype, " has no arithmetic");
      return scalar_from(dtype, static_cast<Int128>(value));
  }
}

Scalar highest_of(DType dtype) {
  if (dtype == DType::boolean) return Scalar(true);
  if (!kFloats.contains(dtype)) {
    return scalar_from(dtype, kSigned.contains(dtype) ? sign_bit(dtype) - 1 : ~std::uint64_t{0});
  }
  const Scalar infinity = scalar_of(dtype, std::numeric_limits<double>::infinity());
  return scalar_from(dtype, read_as<std::uint64_t>(infinity.bytes.data()) - 1);
}

Scalar lowest_of(DType dtype) {
  if (!kFloats.contains(dtype)) {
    return scalar_from(dtype, kSigned.contains(dtype) ? sign_bit(dtype) : 0);
  }
  return scalar_from(dtype,
                     read_as<std::uint64_t>(highest_of(dtype).bytes.data()) | sign_bit(dtype));
}

Buffer::Buffer(DType dtype, const Dims& shape, Device device, void* stream)
    : backend_(select_backend(device, Backend::unset)),
      stream_(stream),
      view_(nullptr, dtype, shape),
      lent_(device, bytes_for(view_)) {
  view_.device = device;
  view_.data =
      lent_.data() != nullptr ? lent_.data() : backend_.allocate(bytes_for(view_), device, stream);
}

Buffer::~Buffer() {
  if (lent_.data() != nullptr) return;
  backend_.release(static_cast<std::byte*>(view_.data), view_.device, stream_);
}

Constant::Constant(const Scalar& value, Device device, void* stream) : value_(value) {
  if (const Accelerator* accelerator = accelerator_of(device)) {
    on_device_.emplace(value.dtype, Dims{}, device, stream);
    if (!Workspace::is_rehearsal()) accelerator->fill(on_device_->view(), value, stream);
  }
}

View Constant::view(const Dims& shape) const {
  View view = on_device_ ? View(on_device_->view()) : View(value_.bytes.data(), value_.dtype, {});
  view.shape = shape;
  view.strides = Dims::filled(shape.size(), 0);
  return view;
}

void run_step(std::span<const Request> requests) {
  if (step_runner == nullptr) return run_call(requests);
  step_runner(requests);
}

StepRunner::StepRunner(Function run) : previous_(std::exchange(step_runner, run)) {}

StepRunner::~StepRunner() { step_runner = previous_; }

void combine(const MutableView& out, const View& x, const View& updates, Op op,
             const Options& options, std::string_view name) {
  const Operator row{.name = name, .form = Form::nd, .accumulator = Accumulator::element};
  const Request request{.row = &row,
                        .out = out,
                        .x = x,
                        .indices = View(nullptr, DType::int64, {0}, {0}, x.device),
                        .updates = updates,
                        .op = op,
                        .options = execution_options(options)};
  run_call({&request, 1});
}

void copy(const MutableView& to, const View& from, const Options& options, std::string_view name) {
  combine(to, to, from, Op::set, options, name);
}

std::int64_t count_segments(const View& ids, const Options& options, std::string_view name) {
  return named_once(name, [&]() -> std::int64_t {
    check_view(ids, "ids");
    if (!kIntegers.contains(ids.dtype)) {
      fail_type("ids have dtype ", ids.dtype, ", but must be integers");
    }
    if (ids.plan != nullptr && ids.plan->size.size() == 1) return ids.plan->size[0];
    if (ids.shape.contains(0)) return 0;
    if (Workspace::is_rehearsal()) {
      fail_value("a call cannot be prepared without the number of segments; give it");
    }
    const Int128 id = largest_id(ids, options, name);
    if (id >= std::numeric_limits<std::int64_t>::max()) {
      fail_value("the largest id is ", static_cast<std::uint64_t>(id),
                 ", and no result can have that many segments; give their number");
    }
    return id < 0 ? 0 : static_cast<std::int64_t>(id) + 1;
  });
}

Options execution_options(const Options& options) {
  return {.threads = options.threads,
          .backend = options.backend,
          .executor = options.executor,
          .scratch_limit = options.scratch_limit,
          .stream = options.stream,
          .index_status = options.index_status,
          .tuning = options.tuning};
}

const Accelerator* accelerator_for(std::initializer_list<View> tensors, const Options& options) {
  const Device device = tensors.begin()->device;
  for (const View& tensor : tensors) {
    if (tensor.device == device) continue;
    fail_value("the tensors are on both ", device, " and ", tensor.device, "; move one of them");
  }
  return accelerator_of(device, options.backend);
}

void check_on(Device device, const View& view, std::string_view name) {
  check_view(view, name);
  if (view.device != device) {
    fail_value(name, " is on ", view.device, ", but the data is on ", device, "; move one of them");
  }
}

void check_result(const View& out, DType dtype, const Dims& shape, Device device,
                  std::string_view name) {
  check_on(device, out, name);
  check_output(out, dtype, shape, name);
}

}  // namespace strew
