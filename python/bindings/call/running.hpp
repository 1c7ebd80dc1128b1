#pragma once

#include <span>

#include "../module.hpp"
#include "base/function_ref.hpp"
#include "ops/masked_key.hpp"
#include "strew/request.hpp"

// The one way in which Python runs requests, or shows them to `strew.explain` or `strew.verify`.

namespace strew::python {

/// Runs the requests as one call, without the GIL if it is large. Inside `explain` or `verify` it
/// writes nothing, and raises `Explained`, which carries the answer. On a GPU, the framework of
/// the caller's array `like` lends the workspace if it can.
void execute(std::span<const Request> requests, nb::handle like);
/// The same, for a request whose key is `masked.coordinates()`.
void execute(const Request& request, MaskedKey& masked);

/// Whether the call is inside `explain` or `verify`.
bool is_explained();
/// Whether `execute` would only show the requests to `verify`, so that outputs need no memory.
bool is_inspected();

/// Runs `body`, which reads `index`, without the GIL if that may take long.
void while_reading(const View& index, FunctionRef<void()> body);

/// Sets the stream, the threads and the status word of a `strew._dispatch.operands.Operands`, and
/// what `strew._internals.tuned` asks for.
void set_execution(Options& options, nb::handle operands);

}  // namespace strew::python
