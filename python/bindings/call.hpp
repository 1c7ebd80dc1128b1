#pragma once

#include <nanobind/nanobind.h>

#include <array>

namespace strew::python {

/// Those of `_core.call`, by position.
using CallArguments = std::array<PyObject*, 20>;

/// Its defaults, with None for the arguments that have none.
CallArguments default_call_arguments();

/// Runs it without nanobind's dispatch. Returns a new reference, or null with an error set.
PyObject* call_directly(const CallArguments& arguments) noexcept;

}  // namespace strew::python
