#pragma once

#include <string_view>

#include "strew/detail/export.hpp"

namespace strew {

// Both are defined for DType, Op, Negative, Bounds, Accumulator, Nan, Backend and Form, and use
// the spelling of the Python interface.

/// Empty for `unset` and for a number that is none of the enum's.
template <class Enum>
STREW_API std::string_view name_of(Enum value);

/// Throws `Error`, listing the valid names, if `name` is none of them. An `Op` may also be
/// "sum", "prod" or "last".
template <class Enum>
STREW_API Enum parse(std::string_view name);

}  // namespace strew
