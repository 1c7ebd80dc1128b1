#pragma once

#include <cstddef>

#include "strew/view.hpp"

namespace strew {

inline constexpr std::byte kZeroElement[16] = {};

/// Zeros that a scatter may start from, on any device: a back end that cannot read the host's
/// memory knows them by their address.
inline View zeros(DType dtype, const Dims& shape, Device device) {
  return {kZeroElement, dtype, shape, Dims::filled(shape.size(), 0), device};
}

}  // namespace strew
