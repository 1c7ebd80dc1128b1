#pragma once

#include "../module.hpp"
#include "strew/options.hpp"

// Options that a Python context variable sets for every call inside it. Tests use them to steer
// functions that have no such arguments, such as a dialect's.

namespace strew::python {

/// Null if the context variable is not set.
nb::object value_of(PyObject* variable);

/// Applies what `strew._internals.tuned` has set, if anything.
void apply_overrides(Options& options);

}  // namespace strew::python
