#pragma once

#include <span>

#include "strew/view.hpp"

namespace strew {

/// Joins the neighbouring axes that all of `strides` walk as one, and leaves at least one axis.
void merge_axes(Dims& shape, std::span<Dims> strides);

}  // namespace strew
