#pragma once

#include "strew/call.hpp"
#include "strew/options.hpp"

// What Python's context asks of the calls made inside it. This is how `strew.explain` and the tests
// reach through functions that have no argument for the purpose, such as a dialect's.

namespace strew::python {

/// Applies what `strew._internals.tuned` has set, if anything.
void apply_overrides(Options& options);

/// Inside `strew.verify`, shows it the requests and raises `Explained` with its answer. Their `out`
/// may still be unset. A step is one of several that its function may make.
void stop_if_observed(std::span<const Request> requests, bool is_step = false);

/// Runs `call`, without the GIL if it is large. Inside `strew.explain`, raises `Explained` instead.
void run_or_explain(Call& call, Device device);

}  // namespace strew::python
