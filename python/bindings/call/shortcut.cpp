#include <nanobind/nanobind.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <exception>
#include <utility>

#include "../interpreter.hpp"
#include "base/float_mode.hpp"
#include "call.hpp"

// The public functions as native objects. One made by `@declare` goes straight to `call`: entering
// a Python function with so many keyword defaults would be a fifth of a tiny call.
//
// Every public call passes here, so this is also where the conversions of its arguments are given
// the default float mode, and where a framework can take the call over by raising `Redirect`.

namespace strew::python {
namespace {

struct Parameters {
  Attributes attributes;
  Arguments arguments;
};

using Slots = std::array<PyObject*, sizeof(Parameters) / sizeof(PyObject*)>;

struct Shortcut {
  PyObject head;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* weak_references;
  // What an `@entry` runs. A `@declare` function has no body: it only raises for wrong arguments.
  PyObject* function;
  Slots defaults;
  // For each of the function's parameters, in order: its name, and its place in `Parameters`.
  Slots names;
  std::array<std::size_t, std::tuple_size_v<Slots>> slots;
  Py_ssize_t count;
  Py_ssize_t positional;
  Py_ssize_t required;
};

Shortcut& as_shortcut(PyObject* self) { return *reinterpret_cast<Shortcut*>(self); }

PyObject* redirect_class = nullptr;

// Dynamo replaces Python's frame evaluator, and compiles what a function that it has given up on
// calls. That may be before it has met strew in any other way.
bool keep_dynamo_out() {
  static bool is_done = false;
  if (is_done ||
      _PyInterpreterState_GetEvalFrameFunc(PyInterpreterState_Get()) == _PyEval_EvalFrameDefault)
    return true;
  static constinit Imported keep_out("strew._dispatch.shortcut", "keep_dynamo_out");
  try {
    is_done = call_python(keep_out.get()).is(Py_True);
    return true;
  } catch (nb::python_error& error) {
    error.restore();
    return false;
  }
}

// Runs `Body`. If that raises a `Redirect`, passes the same arguments to its `target(self)`.
template <vectorcallfunc Body>
PyObject* enter(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  if (!keep_dynamo_out()) return nullptr;
  const DefaultFloatMode mode;
  PyObject* result = Body(self, given, flags, names);
  if (result != nullptr || PyErr_ExceptionMatches(redirect_class) == 0) return result;
  const nb::python_error redirect;
  const nb::object target =
      nb::steal(PyObject_CallMethod(redirect.value().ptr(), "target", "O", self));
  return target.is_valid() ? PyObject_Vectorcall(target.ptr(), given, flags, names) : nullptr;
}

// Only nanobind's own dispatch translates an exception, so `invoke` sends one through it.
std::exception_ptr unraised;  // NOLINT(bugprone-throw-keyword-missing)
PyObject* raise_unraised = nullptr;

// The number of the parameter, or `shortcut.count`.
Py_ssize_t find_parameter(const Shortcut& shortcut, PyObject* name) {
  const auto* first = shortcut.names.begin();
  const auto* last = first + shortcut.count;
  // A keyword that is written in the source is interned, and so is this very object.
  const auto* found = std::find(first, last, name);
  if (found != last) return found - first;
  return std::find_if(first, last,
                      [=](PyObject* own) { return PyUnicode_Compare(own, name) == 0; }) -
         first;
}

PyObject* invoke(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  const Shortcut& shortcut = as_shortcut(self);
  const auto refuse = [&] { return PyObject_Vectorcall(shortcut.function, given, flags, names); };
  const Py_ssize_t positional = PyVectorcall_NARGS(flags);
  if (positional > shortcut.positional) return refuse();

  Slots slots = shortcut.defaults;
  Py_ssize_t required = std::min(positional, shortcut.required);
  for (Py_ssize_t i = 0; i < positional; ++i) slots[shortcut.slots[i]] = given[i];
  for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
    const Py_ssize_t parameter = find_parameter(shortcut, PyTuple_GET_ITEM(names, i));
    if (parameter < positional || parameter == shortcut.count) return refuse();
    required += parameter < shortcut.required ? 1 : 0;
    slots[shortcut.slots[parameter]] = given[positional + i];
  }
  if (required < shortcut.required) return refuse();

  try {
    const auto [attributes, arguments] = std::bit_cast<Parameters>(slots);
    return call(attributes, arguments).release().ptr();
  } catch (...) {
    if (!std::current_exception()) sleep_until_exit();  // Not C++'s: Python is ending the thread.
    unraised = std::current_exception();
  }
  return PyObject_CallNoArgs(raise_unraised);
}

PyObject* pass_on(PyObject* self, PyObject* const* given, std::size_t flags, PyObject* names) {
  return PyObject_Vectorcall(as_shortcut(self).function, given, flags, names);
}

// The shortcut of an `@entry`, which only calls `function`. Shortcuts are made at import and never
// freed, so they need no destructor.
nb::object make_passage(nb::handle type, nb::object function) {
  PyObject* self = PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0);
  if (self == nullptr) nb::raise_python_error();
  as_shortcut(self).vectorcall = enter<pass_on>;
  as_shortcut(self).function = function.release().ptr();
  return nb::borrow(self);
}

// `slots` gives each parameter's place among `defaults`. Only a public function can be redirected.
nb::object make_shortcut(nb::handle type, const nb::object& declaration, const nb::tuple& defaults,
                         const nb::dict& slots, Py_ssize_t positional, Py_ssize_t required,
                         bool is_public) {
  nb::object self = make_passage(type, declaration);
  Shortcut& shortcut = as_shortcut(self.ptr());
  shortcut.vectorcall = is_public ? enter<invoke> : invoke;
  shortcut.positional = positional;
  shortcut.required = required;
  if (defaults.size() != shortcut.defaults.size()) throw nb::value_error("wrong number of slots");
  std::size_t i = 0;
  for (const nb::handle value : defaults) shortcut.defaults[i++] = value.inc_ref().ptr();
  for (const auto [name, slot] : slots) {
    shortcut.names.at(shortcut.count) = name.inc_ref().ptr();
    shortcut.slots.at(shortcut.count++) = nb::cast<std::size_t>(slot);
  }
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
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Shortcut, weak_references), READONLY, nullptr},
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
  raise_unraised =
      nb::cpp_function([] { std::rethrow_exception(std::exchange(unraised, nullptr)); })
          .release()
          .ptr();
  module.attr("Redirect") = nb::handle(redirect_class);
  module.attr("Shortcut") = make_type();
  module.def("make_shortcut", make_shortcut);
  module.def("make_passage", make_passage);
  module.def("show_as_call", show_as_call);
}

}  // namespace strew::python
