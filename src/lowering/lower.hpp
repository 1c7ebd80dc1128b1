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

/// Throws `Error` unless two indices can be the ends of the same edges.
void check_edges(const View& first, std::string_view first_name, const View& second,
                 std::string_view second_name);

/// The options of a validated request as they apply to its `source_index`, whose plan may have
/// policies of its own.
Options options_for_sources(const Request& validated);

}  // namespace strew::lowering
