#pragma once

#include "../module.hpp"
#include "strew/executor.hpp"

namespace strew::python {

/// Takes a `_core.Executor`, which must outlive the call. Null for `None`.
Executor* read_executor(nb::handle executor);

}  // namespace strew::python
