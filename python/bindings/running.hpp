#pragma once

#include <initializer_list>
#include <span>

#include "base/function_ref.hpp"
#include "strew/call.hpp"
#include "strew/view.hpp"

// Runs a call from Python, or stops it for `strew.explain` or `strew.verify`.

namespace strew::python {

/// Inside `strew.verify`, shows it the requests and raises `Explained` with its answer. Their `out`
/// may still be unset. A step is one of several that its function may make.
void stop_if_observed(std::span<const Request> requests, bool is_step = false);

/// Runs `call`, without the GIL if it is large. Inside `strew.explain`, raises `Explained` instead.
void run_or_explain(Call& call, Device device);

/// The same for a function that is more than one row of the table: `body` runs without the GIL if
/// one of `tensors` is large, and inside `strew.explain` its first scatter or gather raises.
void run_steps(std::initializer_list<View> tensors, FunctionRef<void()> body);

}  // namespace strew::python
