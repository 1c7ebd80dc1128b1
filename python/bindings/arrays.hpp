#pragma once

#include <string_view>

#include "module.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// A *buffer* is what the bindings take: a plain NumPy array in native byte order, a
// `DeviceArray`, or a plan. `strew._dispatch.operands` makes buffers of everything else.

namespace strew::python {

bool is_buffer(nb::handle object);
bool is_host_buffer(nb::handle object);
bool is_mask(nb::handle buffer);
/// Whether it holds integers or bools.
bool is_integral(nb::handle buffer);
bool is_complex(nb::handle dtype);
bool have_same_dtype(nb::handle buffer, nb::handle other);

/// A buffer over the memory of `view`, which `owner` keeps alive. `dtype` is NumPy's.
nb::object make_buffer(MutableView view, nb::object dtype, nb::object owner, bool writable);

/// Describes `buffer` in `view`. Throws `Error`, which calls it `name`, if strew cannot take it.
void read_view(nb::handle buffer, std::string_view name, View& view);
void read_view(nb::handle buffer, std::string_view name, MutableView& view);

View input_view(nb::handle buffer, std::string_view name);
MutableView output_view(nb::handle buffer, std::string_view name);
Scalar read_scalar(nb::handle buffer, std::string_view name);

/// An uninitialised NumPy array with the dtype of the NumPy array `like`, in its memory order or
/// else row-major.
nb::object new_array(nb::handle like, const Dims& shape, bool keeps_order);
/// An uninitialised row-major NumPy array of int64.
nb::object new_positions(const Dims& shape);

/// A Python number as a 0-d NumPy array: an index as int64, a value in the dtype of the NumPy array
/// `like`. Null if `number` is anything else, or needs the checks in `strew._dtypes`.
nb::object plain_index(nb::handle number);
nb::object plain_value(nb::handle number, nb::handle like);
/// The same for a float of Python's or a float32 of NumPy's, as float32.
nb::object plain_float(nb::handle number);

}  // namespace strew::python
