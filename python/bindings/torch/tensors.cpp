#include "tensors.hpp"

#include "../arrays.hpp"
#include "../call/overrides.hpp"
#include "../interpreter.hpp"
#include "../results.hpp"
#include "base/layout.hpp"
#include "threads.hpp"

namespace strew::python {
namespace {

nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

// What `strew.frameworks.torch._adapter` hands over when it is imported.
struct Torch {
  nb::object tensor_type;
  nb::object parameter_type;
  nb::dict numpy_dtypes;
  nb::object may_go_direct;
  nb::object is_grad_enabled;
  nb::object adapter;
  nb::object status_for;

  nb::object data_ptr = interned("data_ptr");
  nb::object dtype = interned("dtype");
  nb::object get_device = interned("get_device");
  nb::object is_conj = interned("is_conj");
  nb::object is_cpu = interned("is_cpu");
  nb::object is_cuda = interned("is_cuda");
  nb::object is_neg = interned("is_neg");
  nb::object nbytes = interned("nbytes");
  nb::object new_empty = interned("new_empty");
  nb::object requires_grad = interned("requires_grad");
  nb::object shape = interned("shape");
  nb::object storage_offset = interned("storage_offset");
  nb::object stride = interned("stride");
  nb::object untyped_storage = interned("untyped_storage");
  nb::object note_write = adapter.attr("note_write");
  nb::object itemsize = interned("itemsize");
  nb::object int64 = nb::module_::import_("torch").attr("int64");
  nb::object numpy_int64 = nb::module_::import_("numpy").attr("dtype")("int64");
  nb::object dtype_keyword = nb::make_tuple(dtype);
  Executor* executor = read_executor(adapter.attr("executor"));
};

// Never freed, since it would outlive the interpreter.
const Torch* torch = nullptr;

bool is_tensor(nb::handle object) {
  const nb::handle type = object.type();
  return torch != nullptr && (type.is(torch->tensor_type) || type.is(torch->parameter_type));
}

nb::handle first_of(nb::handle x) {
  const bool several = PyTuple_CheckExact(x.ptr()) && PyTuple_GET_SIZE(x.ptr()) > 0;
  return several ? PyTuple_GET_ITEM(x.ptr(), 0) : x;
}

bool is_true(nb::handle flag) { return flag.ptr() == Py_True; }

std::int64_t integer_at(nb::handle tuple, Py_ssize_t place) {
  return PyLong_AsLongLong(PyTuple_GET_ITEM(tuple.ptr(), place));
}

// A storage can be shrunk or freed while its views keep their shapes and offsets.
bool exceeds_storage(nb::handle tensor, const nb::tuple& shape, const nb::tuple& strides,
                     std::int64_t itemsize) {
  auto last = nb::cast<std::int64_t>(tensor.attr(torch->storage_offset)());
  for (Py_ssize_t axis = 0; axis < PyTuple_GET_SIZE(shape.ptr()); ++axis) {
    const std::int64_t extent = integer_at(shape, axis);
    if (extent == 0) return false;
    last += (extent - 1) * integer_at(strides, axis);
  }
  const nb::object storage = tensor.attr(torch->untyped_storage)();
  return (last + 1) * itemsize > nb::cast<std::int64_t>(storage.attr(torch->nbytes)());
}

// Throws for a tensor that has no memory or no strides, such as a sparse one.
nb::object read_tensor(nb::handle tensor) {
  const nb::handle dtype =
      PyDict_GetItem(torch->numpy_dtypes.ptr(), nb::getattr(tensor, torch->dtype).ptr());
  if (!dtype.is_valid()) return {};
  const auto size = nb::cast<std::int64_t>(dtype.attr(torch->itemsize));
  if (is_true(tensor.attr(torch->requires_grad)) && is_true(torch->is_grad_enabled())) return {};
  if (is_true(tensor.attr(torch->is_neg)())) return {};
  if (is_complex(dtype) && is_true(tensor.attr(torch->is_conj)())) return {};

  MutableView view;
  if (!is_true(tensor.attr(torch->is_cpu))) {
    if (!is_true(tensor.attr(torch->is_cuda))) return {};
    view.device = {Device::Kind::cuda, nb::cast<std::int32_t>(tensor.attr(torch->get_device)())};
  }
  view.data = PyLong_AsVoidPtr(tensor.attr(torch->data_ptr)().ptr());
  const auto strides = nb::borrow<nb::tuple>(tensor.attr(torch->stride)());
  const auto shape = nb::borrow<nb::tuple>(nb::getattr(tensor, torch->shape));
  const Py_ssize_t rank = PyTuple_GET_SIZE(shape.ptr());
  if (rank > kMaxRank) return {};
  if (exceeds_storage(tensor, shape, strides, size)) return {};
  for (Py_ssize_t axis = 0; axis < rank; ++axis) {
    view.shape.push_back(integer_at(shape, axis));
    view.strides.push_back(integer_at(strides, axis) * size);
  }
  if (view.data == nullptr && !view.shape.contains(0)) return {};
  return make_buffer(view, nb::borrow(dtype), nb::borrow(tensor), true);
}

nb::object buffer_of(nb::handle object) {
  if (!is_tensor(object)) return nb::borrow(object);
  try {
    return read_tensor(object);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
    return {};
  }
}

// `like.new_empty(*shape)`, which PyTorch parses sooner than a tuple of extents.
nb::object new_empty(nb::handle like, const Dims& shape, bool holds_positions) {
  nb::list arguments;
  arguments.append(like);
  if (shape.empty()) arguments.append(nb::tuple());
  for (const std::int64_t extent : shape) arguments.append(extent);
  const std::size_t positional = arguments.size();
  if (holds_positions) arguments.append(torch->int64);
  return enter_python([&] {
    return PyObject_VectorcallMethod(torch->new_empty.ptr(), PySequence_Fast_ITEMS(arguments.ptr()),
                                     positional,
                                     holds_positions ? torch->dtype_keyword.ptr() : nullptr);
  });
}

nb::object tensor_buffer(nb::handle tensor) {
  nb::object buffer = is_tensor(tensor) ? buffer_of(tensor) : nb::object();
  return buffer.is_valid() ? buffer : nb::none();
}

void learn_torch(nb::handle tensor_type, nb::handle parameter_type, const nb::dict& numpy_dtypes,
                 nb::handle may_go_direct, nb::handle is_grad_enabled, nb::handle adapter) {
  torch = new Torch{nb::borrow(tensor_type),
                    nb::borrow(parameter_type),
                    numpy_dtypes,
                    nb::borrow(may_go_direct),
                    nb::borrow(is_grad_enabled),
                    nb::borrow(adapter),
                    nb::module_::import_("strew._dispatch.status").attr("status_for")};
}

}  // namespace

bool torch_tensors::go_direct(nb::handle x) {
  return is_tensor(first_of(x)) && is_true(call_python(torch->may_go_direct));
}

nb::object torch_tensors::buffers_of(nb::handle argument) {
  if (!PyTuple_CheckExact(argument.ptr())) return buffer_of(argument);
  nb::list parts;
  for (const nb::handle part : argument) {
    const nb::object buffer = buffer_of(part);
    if (!buffer.is_valid()) return {};
    parts.append(buffer);
  }
  return nb::tuple(parts);
}

void torch_tensors::set_execution(Options& options, nb::handle x, nb::handle its_buffer) {
  apply_overrides(options);
  options.executor = torch->executor;
  if (is_host_buffer(first_of(its_buffer))) return;
  const nb::object stream = call_python(torch->adapter.attr("stream"), first_of(x));
  options.stream = PyLong_AsVoidPtr(stream.ptr());
  const nb::object word = call_python(torch->status_for, first_of(its_buffer), stream);
  if (!word.is_none()) {
    options.index_status = static_cast<std::int32_t*>(output_view(word, "the status word").data);
  }
}

torch_tensors::NewTensors::NewTensors(nb::handle like, nb::handle its_buffer,
                                      const Request& request)
    : like_(like),
      buffer_(its_buffer),
      keeps_order_(request.row->direction == Direction::scatter && !request.omits_x) {}

nb::object torch_tensors::NewTensors::add(const Dims& shape, bool holds_positions) {
  nb::object& tensor = holds_positions ? positions_ : values_;
  MutableView view = output_view(buffer_, "x");
  if (keeps_order_ && view.strides != row_major_strides(shape, view.dtype)) {
    tensor = call_python(torch->adapter.attr("empty_like"), like_);
    if (nb::object buffer = buffer_of(tensor); buffer.is_valid()) return buffer;
    const nb::object stream = call_python(torch->adapter.attr("stream"), tensor);
    return call_python(torch->adapter.attr("as_result_buffer"), tensor, stream);
  }
  tensor = new_empty(like_, shape, holds_positions);
  view.data = PyLong_AsVoidPtr(tensor.attr(torch->data_ptr)().ptr());
  view.shape = shape;
  view.strides = row_major_strides(shape, holds_positions ? DType::int64 : view.dtype);
  return make_buffer(view,
                     holds_positions ? torch->numpy_int64 : nb::getattr(buffer_, torch->dtype),
                     tensor, true);
}

nb::object torch_tensors::NewTensors::results(nb::handle out) const {
  const nb::handle first = out.is_none() ? nb::handle(values_) : out;
  if (!first.is_valid()) return positions_;
  return positions_.is_valid() ? nb::make_tuple(first, positions_) : nb::borrow(first);
}

void torch_tensors::note_write(nb::handle out) {
  if (!PyTuple_CheckExact(out.ptr())) {
    if (is_tensor(out)) call_python(torch->note_write, out);
    return;
  }
  for (const nb::handle part : out) {
    if (is_tensor(part)) call_python(torch->note_write, part);
  }
}

void bind_torch_tensors(nb::module_& module) {
  module.def("learn_torch", learn_torch);
  module.def("tensor_buffer", tensor_buffer);
  module.def("exceeds_storage", exceeds_storage);
}

}  // namespace strew::python
