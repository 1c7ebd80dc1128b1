#pragma once

#include <span>

#include "module.hpp"
#include "strew/request.hpp"

namespace strew::python {

/// Returns what `observer` makes of a `PendingCall` for these requests. That object, and every
/// replay made from it, is usable only until then, since the tensors may be temporaries.
nb::object observe(nb::handle observer, std::span<const Request> requests, bool is_step);

}  // namespace strew::python
