#pragma once

#include "../module.hpp"
#include "strew/options.hpp"

// What Python's context asks of the calls made inside it. This is how the tests reach through
// functions that have no argument for the purpose, such as a dialect's.

namespace strew::python {

/// Null if the context variable is not set.
nb::object value_of(PyObject* variable);

/// Applies what `strew._internals.tuned` has set, if anything.
void apply_overrides(Options& options);

}  // namespace strew::python
