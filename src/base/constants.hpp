#pragma once

#include "strew/view.hpp"

// Tensors of one value that a scatter may start from, on any device. They take no memory there: a
// back end that cannot read the host's memory knows them by their address.

namespace strew {

View zeros(DType dtype, const Dims& shape, Device device);

/// Zeros for a type without arithmetic.
View ones(DType dtype, const Dims& shape, Device device);

/// Whether `view` is one of those.
bool is_host_constant(const View& view);

}  // namespace strew
