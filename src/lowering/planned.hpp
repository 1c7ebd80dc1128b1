#pragma once

#include "spec/problem.hpp"
#include "strew/request.hpp"

// How a plan stands in for an index.

namespace strew::lowering {

/// If `index` is a plan, copies its policies to `options`. Throws `Error` if they conflict.
void adopt_policies(const View& index, Options& options);

/// The same for each of a request's indices.
void adopt_policies(Request& request);

/// Throws `Error` unless each plan among the components fits its axes. Sets `problem.plan` if the
/// tuples are just those that one plan has checked.
void bind_plan(Problem& problem);

}  // namespace strew::lowering
