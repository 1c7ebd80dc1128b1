#pragma once

#include "strew/dtype.hpp"
#include "strew/options.hpp"

// A segment reduction first converts its data to the result's type, which must not spoil it.

namespace strew::segments {

/// Whether that conversion loses no more than `op` itself does in `result`. A sum of integers may
/// wrap its terms, since it wraps anyway, but a maximum may not. True of types that do not convert.
bool keeps_terms(DType data, DType result, Op op);

/// Throws `Error` unless `keeps_terms`.
void check_keeps_terms(DType data, DType result, Op op);

}  // namespace strew::segments
