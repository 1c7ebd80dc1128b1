#pragma once

#include "array_arguments.hpp"
#include "attributes.hpp"

namespace strew::python {

/// Any call from Python, on arrays of any kind, traced or not.
nb::object call(const Attributes& attributes, const Arguments& given);

}  // namespace strew::python
