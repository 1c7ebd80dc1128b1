#pragma once

#include <span>

#include "strew/operator.hpp"

namespace strew::segments {

/// The segment functions' entries in the operator table.
std::span<const Operator> definitions();

}  // namespace strew::segments
