#pragma once

#include <cstddef>

#include "module.hpp"
#include "strew/request.hpp"

namespace strew::python {

/// Returns `observer(PendingCall)` for `request`, the first of `parts` requests. That object, and
/// every replay made from it, is usable only until `observer` returns, since the tensors may be
/// temporaries. `has_passes` says that the function does more than this one scatter or gather.
nb::object observe(nb::handle observer, const Request& request, std::size_t parts, bool has_passes);

}  // namespace strew::python
