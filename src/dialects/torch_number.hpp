#pragma once

#include "strew/options.hpp"

namespace strew::dialects::torch {

/// `number` as PyTorch converts a scalar argument to `dtype`. Throws `Error` where that overflows.
Scalar to_element(const Scalar& number, DType dtype);

bool is_one(const Scalar& number);

}  // namespace strew::dialects::torch
