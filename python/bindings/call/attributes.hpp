#pragma once

#include <array>
#include <bit>
#include <tuple>

#include "../module.hpp"
#include "ops/operation.hpp"

namespace strew::python {

/// The fields of `strew._operation.Operation`, in their order. None leaves one at its default.
struct Attributes {
  nb::handle name, op, axis, negative, bounds, threads, backend, accumulator, include_self, nan;
  nb::handle dims, slice_sizes, batch_dims, mode, eps, bucket_size, min_size, ddof;
  // `read_attributes` skips the rest, which depend on the arrays or may be symbolic.
  nb::handle size, fill, scale, key, along, mapped, planned, order;
};

/// Fills in the operator and the attributes of a new request. `x` is the caller's, for its dtype.
void read_attributes(const Attributes& given, nb::handle x, Request& request);

/// The bytes of one element, or nothing for None.
std::optional<ops::Operation::Element> read_element(nb::handle bytes);

/// Takes an `Operation`, which must outlive the result.
ops::Operation read_operation(nb::handle operation);

/// The `Operation` for attributes that have been read into `request`, each in canonical form.
nb::object make_operation(const Attributes& given, const Request& request);

/// An instance of a `NamedTuple` class, from a struct of handles.
template <class Fields>
nb::object make_named_tuple(nb::handle type, const Fields& fields) {
  const auto items = std::bit_cast<std::array<PyObject*, sizeof(Fields) / sizeof(void*)>>(fields);
  const auto plain =
      std::apply([](auto... item) { return nb::make_tuple(nb::handle(item)...); }, items);
  PyObject* made = PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()),
                                       nb::make_tuple(plain).ptr(), nullptr);
  if (made == nullptr) nb::raise_python_error();
  return nb::steal(made);
}

}  // namespace strew::python
