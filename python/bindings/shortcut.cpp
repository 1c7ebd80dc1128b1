#include <nanobind/nanobind.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "module.hpp"

// Stands in for a Python function that only passes its arguments on, in another order. Entering
// such a function, with its many keyword defaults, would be a fifth of what a tiny call costs.

namespace strew::python {
namespace {

constexpr Py_ssize_t kMostArguments = 32;

// `strew._shortcut` fills in the fields, and says what they mean.
struct Shortcut {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* function;
  PyObject* target;
  PyObject* defaults;
  PyObject* positions;
  PyObject* keywords;
};

Shortcut& as_shortcut(PyObject* self) { return *reinterpret_cast<Shortcut*>(self); }

PyObject* invoke(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  const Shortcut& shortcut = as_shortcut(self);
  // The function itself deals with any other spelling of the call, and words the errors.
  const auto delegate = [&] { return PyObject_Vectorcall(shortcut.function, given, flags, names); };
  const Py_ssize_t positional = PyVectorcall_NARGS(flags);
  if (positional != PyTuple_GET_SIZE(shortcut.positions)) return delegate();

  std::array<PyObject*, kMostArguments> arguments;  // NOLINT(*-member-init): filled next
  const Py_ssize_t count = PyTuple_GET_SIZE(shortcut.defaults);
  std::copy_n(PySequence_Fast_ITEMS(shortcut.defaults), count, arguments.begin());
  for (Py_ssize_t i = 0; i < positional; ++i) {
    arguments[PyLong_AsSize_t(PyTuple_GET_ITEM(shortcut.positions, i))] = given[i];
  }
  for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
    PyObject* place = PyDict_GetItem(shortcut.keywords, PyTuple_GET_ITEM(names, i));
    if (place == nullptr) return delegate();
    arguments[PyLong_AsSize_t(place)] = given[positional + i];
  }
  return PyObject_Vectorcall(shortcut.target, arguments.data(), count, nullptr);
}

// Shortcuts are made at import and never freed, so they need no destructor.
nb::object make_shortcut(nb::handle type, nb::object function, nb::object target,
                         nb::tuple defaults, nb::tuple positions, nb::dict keywords) {
  if (defaults.size() > kMostArguments) throw nb::value_error("too many arguments");
  PyObject* self = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0);
  if (self == nullptr) nb::raise_python_error();
  Shortcut& shortcut = as_shortcut(self);
  shortcut.vectorcall = invoke;
  shortcut.function = function.release().ptr();
  shortcut.target = target.release().ptr();
  shortcut.defaults = defaults.release().ptr();
  shortcut.positions = positions.release().ptr();
  shortcut.keywords = keywords.release().ptr();
  return nb::borrow(self);
}

PyObject* pass_on(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  return PyObject_Vectorcall(as_shortcut(self).function, given, flags, names);
}

// A shortcut that only calls its function.
nb::object make_passage(nb::handle type, const nb::object& function) {
  nb::object self = make_shortcut(type, function, function, {}, {}, {});
  as_shortcut(self.ptr()).vectorcall = pass_on;
  return self;
}

// Sets `__call__` but leaves the native slots, which an assignment would replace.
void show_as_call(nb::handle type, nb::handle function) {
  auto* fields = reinterpret_cast<PyTypeObject*>(type.ptr());
  nb::handle(fields->tp_dict)["__call__"] = function;
  PyType_Modified(fields);
}

// Binds like a function, which is also how `inspect` and `help` recognise one.
PyObject* bind_to(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

PyObject* describe(PyObject* self) { return PyObject_Repr(as_shortcut(self).function); }

// Pickled by name, like a function.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

nb::object make_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Shortcut, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Shortcut, attributes), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_descr_get, reinterpret_cast<void*>(bind_to)},
                         {Py_tp_repr, reinterpret_cast<void*>(describe)},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"strew._core.Shortcut", sizeof(Shortcut), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) nb::raise_python_error();
  return nb::steal(type);
}

}  // namespace

void bind_shortcut(nb::module_& module) {
  module.attr("Shortcut") = make_type();
  module.def("make_shortcut", make_shortcut);
  module.def("make_passage", make_passage);
  module.def("show_as_call", show_as_call);
}

}  // namespace strew::python
