#pragma once

#include "strew/operator.hpp"

// The operators that work along the edges of a graph.

namespace strew::edges {

/// A scatter whose updates are the rows of the data that `Request::source_index` picks.
extern const Operator kGatherScatter;
extern const Operator kGatherDot;

}  // namespace strew::edges
