#pragma once

#include "strew/operator.hpp"

namespace strew::ops {

/// A scatter whose updates are the rows of the data that `Request::source_index` picks.
extern const Operator kGatherScatter;

}  // namespace strew::ops
