#include <nanobind/nanobind.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/float_mode.hpp"
#include "call.hpp"
#include "module.hpp"

// Stands in for a Python function that only passes its arguments on, in another order. Entering
// such a function, with its many keyword defaults, would be a fifth of what a tiny call costs.
//
// Every public call passes here, so this is also where the conversions of its arguments are given
// the default float mode, and where a framework can take the call over by raising `Redirect`.

namespace strew::python {
namespace {

struct Shortcut {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* function;
  CallArguments defaults;
  // Of each of the function's parameters, the positional ones first: its name and its place.
  CallArguments names;
  std::array<std::size_t, std::tuple_size_v<CallArguments>> places;
  Py_ssize_t positional;
};

Shortcut& as_shortcut(PyObject* self) { return *reinterpret_cast<Shortcut*>(self); }

PyObject* redirect_class = nullptr;

// Runs `Body`. If that raises a `Redirect`, passes the same arguments to its `target(self)`.
template <vectorcallfunc Body>
PyObject* enter(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  const DefaultFloatMode mode;
  PyObject* result = Body(self, given, flags, names);
  if (result != nullptr || PyErr_ExceptionMatches(redirect_class) == 0) return result;
  const nb::python_error redirect;
  const nb::object target =
      nb::steal(PyObject_CallMethod(redirect.value().ptr(), "target", "O", self));
  return target.is_valid() ? PyObject_Vectorcall(target.ptr(), given, flags, names) : nullptr;
}

PyObject* invoke(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  const Shortcut& shortcut = as_shortcut(self);
  // The function itself deals with any other spelling of the call, and words the errors.
  const auto delegate = [&] { return PyObject_Vectorcall(shortcut.function, given, flags, names); };
  const Py_ssize_t positional = PyVectorcall_NARGS(flags);
  if (positional != shortcut.positional) return delegate();

  CallArguments arguments = shortcut.defaults;
  for (Py_ssize_t i = 0; i < positional; ++i) arguments[shortcut.places[i]] = given[i];
  for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
    // A keyword that is written in the source is interned, and so is this very object.
    const auto* name = std::find(shortcut.names.begin() + positional, shortcut.names.end(),
                                 PyTuple_GET_ITEM(names, i));
    if (name == shortcut.names.end()) return delegate();
    arguments[shortcut.places[name - shortcut.names.begin()]] = given[positional + i];
  }
  return call_directly(arguments);
}

// Shortcuts are made at import and never freed, so they need no destructor.
nb::object make_shortcut(nb::handle type, nb::object function, const nb::tuple& defaults,
                         const nb::dict& places, Py_ssize_t positional) {
  PyObject* self = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0);
  if (self == nullptr) nb::raise_python_error();
  Shortcut& shortcut = as_shortcut(self);
  shortcut.vectorcall = enter<invoke>;
  shortcut.function = function.release().ptr();
  shortcut.positional = positional;
  shortcut.defaults = default_call_arguments();
  std::size_t i = 0;
  for (const nb::handle value : defaults) shortcut.defaults.at(i++) = value.inc_ref().ptr();
  i = 0;
  for (const auto [name, place] : places) {
    shortcut.names.at(i) = name.inc_ref().ptr();
    shortcut.places.at(i++) = nb::cast<std::size_t>(place);
  }
  return nb::borrow(self);
}

PyObject* pass_on(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  return PyObject_Vectorcall(as_shortcut(self).function, given, flags, names);
}

// A shortcut that only calls its function.
nb::object make_passage(nb::handle type, const nb::object& function) {
  nb::object self = make_shortcut(type, function, {}, {}, 0);
  as_shortcut(self.ptr()).vectorcall = enter<pass_on>;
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
  redirect_class = PyErr_NewException("strew._core.Redirect", nullptr, nullptr);
  if (redirect_class == nullptr) nb::raise_python_error();
  module.attr("Redirect") = nb::handle(redirect_class);
  module.attr("Shortcut") = make_type();
  module.def("make_shortcut", make_shortcut);
  module.def("make_passage", make_passage);
  module.def("show_as_call", show_as_call);
}

}  // namespace strew::python
