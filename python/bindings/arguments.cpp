#include "arguments.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "arrays.hpp"
#include "base/fail.hpp"
#include "interpreter.hpp"
#include "ops/masked_key.hpp"

namespace strew::python {
namespace {

// Clamps a number beyond int64 to that range.
std::int64_t read_saturated(nb::handle number, std::string_view name) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail_type(name, " is ", nb::repr(number).c_str(), ", but must be an integer");
  }
  return value;
}

template <class Integer>
Integer read_bounded(nb::handle number, std::string_view name) {
  const std::int64_t value = read_saturated(number, name);
  if (value <= std::numeric_limits<Integer>::min() ||
      value >= std::numeric_limits<Integer>::max()) {
    fail_value(name, " is ", nb::repr(number).c_str(), ", which is out of range");
  }
  return static_cast<Integer>(value);
}

template <class List>
List read_list(nb::handle numbers, std::string_view name) {
  if (!nb::isinstance<nb::iterable>(numbers)) {
    fail_type(name, " is ", nb::repr(numbers).c_str(), ", but must be a sequence of integers");
  }
  List list;
  for (const nb::handle number : numbers) {
    list.push_back(read_bounded<typename List::value_type>(number, name));
  }
  return list;
}

bool is_plain_part(nb::handle part) {
  PyObject* object = part.ptr();
  return PySlice_Check(object) || object == Py_None || object == Py_Ellipsis ||
         PyBool_Check(object) || (is_buffer(part) && !is_mask(part));
}

std::optional<std::int64_t> read_slice_field(PyObject* field) {
  if (field == Py_None) return std::nullopt;
  return read_saturated(field, "a slice's bound");
}

void read_part(nb::handle object, KeyPart& part) {
  using enum KeyPart::Kind;
  if (PySlice_Check(object.ptr())) {
    const auto* fields = reinterpret_cast<const PySliceObject*>(object.ptr());
    part.start = read_slice_field(fields->start);
    part.stop = read_slice_field(fields->stop);
    part.step = read_slice_field(fields->step).value_or(1);
  } else if (object.is_none()) {
    part.kind = new_axis;
  } else if (object.ptr() == Py_Ellipsis) {
    part.kind = ellipsis;
  } else if (PyBool_Check(object.ptr())) {
    part.kind = flag;
    part.flag = object.ptr() == Py_True;
  } else {
    part.kind = index;
    read_view(object, "an index", part.index);
  }
}

}  // namespace

std::string_view read_text(nb::handle text, std::string_view name) {
  if (!PyUnicode_Check(text.ptr())) {
    fail_value(name, " is ", nb::repr(text).c_str(), ", but must be a string");
  }
  Py_ssize_t size = 0;
  const char* characters = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (characters == nullptr) nb::raise_python_error();
  return {characters, static_cast<std::size_t>(size)};
}

std::int64_t read_integer(nb::handle number, std::string_view name) {
  return read_bounded<std::int64_t>(number, name);
}

std::optional<std::int64_t> read_count(nb::handle number, std::string_view name) {
  if (number.is_none()) return std::nullopt;
  return read_integer(number, name);
}

int read_axis(nb::handle number, std::string_view name) { return read_bounded<int>(number, name); }

int read_threads(nb::handle number) {
  if (number.is_none()) return 0;
  const std::int64_t threads = read_saturated(number, "threads");
  if (threads < 1) fail_value("threads is ", threads, ", but must be positive");
  return static_cast<int>(std::min<std::int64_t>(threads, std::numeric_limits<int>::max()));
}

Dims read_extents(nb::handle numbers, std::string_view name) {
  return read_list<Dims>(numbers, name);
}

ScatterDims read_dims(nb::handle fields) {
  if (!PyTuple_Check(fields.ptr()) || nb::len(fields) != 6) {
    fail_type("dims is ", nb::repr(fields).c_str(), ", but must be a ScatterDims or GatherDims");
  }
  const auto axes = [&](int field) { return read_list<Axes>(fields[field], "a field of dims"); };
  return {axes(0), axes(1), axes(2), read_axis(fields[3], "index_vector_dim"), axes(4), axes(5)};
}

Accumulator read_accumulator(nb::handle accumulator, nb::handle x) {
  if (accumulator.is_none() || PyUnicode_Check(accumulator.ptr())) {
    return read_enum<Accumulator>(accumulator, "accumulator");
  }
  const nb::object name = call_python(
      nb::module_::import_("strew._dispatch.operands").attr("accumulator_name"), accumulator, x);
  return read_enum<Accumulator>(name, "accumulator");
}

bool is_plain_key(nb::handle key, nb::handle x) {
  const bool several = PyTuple_Check(key.ptr());
  bool has_masks = false;
  for (Py_ssize_t i = 0; i < (several ? PyTuple_GET_SIZE(key.ptr()) : 1); ++i) {
    const nb::handle part = several ? PyTuple_GET_ITEM(key.ptr(), i) : key;
    if (is_plain_part(part)) continue;
    if (!is_host_buffer(part) || !is_host_buffer(x)) return false;
    has_masks = true;
  }
  try {
    return !has_masks || masks_fit(read_key(key), input_view(x, "x").shape);
  } catch (const Error&) {
    return false;  // Python's conversions report the call's faults, in their usual order
  }
}

std::vector<KeyPart> read_key(nb::handle key) {
  const bool several = PyTuple_Check(key.ptr());
  std::vector<KeyPart> parts(several ? nb::len(key) : 1);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    read_part(several ? PyTuple_GET_ITEM(key.ptr(), i) : key, parts[i]);
  }
  return parts;
}

}  // namespace strew::python
