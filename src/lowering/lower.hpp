#pragma once

#include "spec/problem.hpp"
#include "strew/request.hpp"

namespace strew::lowering {

/// Checks a request's inputs against its operator, fills in the defaults, and canonicalizes it.
void validate_and_default(Request& request);

/// The shape of a validated gather's result.
Dims gathered_shape(const Request& validated);

/// Checks the shapes and `out` of a validated request, and fills `problem`, which must be new.
void lower(const Request& validated, Problem& problem);

}  // namespace strew::lowering
