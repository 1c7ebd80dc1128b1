#include "module.hpp"

#include <exception>

#include "strew/error.hpp"

namespace strew::python {
namespace {

PyObject* class_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::index:
      return PyExc_IndexError;
    case ErrorKind::type:
      return PyExc_TypeError;
    case ErrorKind::value:
      return PyExc_ValueError;
    case ErrorKind::memory:
      return PyExc_MemoryError;
    default:
      return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(class_of(error.kind()), error.what());
  }
}

}  // namespace
}  // namespace strew::python

NB_MODULE(_core, module) {  // NOLINT: the macro's own names and by-value parameter
  using namespace strew::python;
  // A framework keeps the operators registered with it, and so parts of strew, past exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_arrays(module);
  bind_blockwise(module);
  bind_deal(module);
  bind_overrides(module);
  bind_plan(module);
  bind_replay(module);
  bind_running(module);
  bind_runtime(module);
  bind_shortcut(module);
  bind_table(module);
  bind_tensorflow_kernels(module);
  bind_torch_tensors(module);
  bind_torch_threads(module);
  bind_unique(module);
  bind_recorded(module);
#ifdef STREW_JAX
  bind_xla(module);
#endif
}
