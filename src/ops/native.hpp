#pragma once

#include <span>

#include "strew/operator.hpp"

namespace strew::ops {

/// strew's own scatters and gathers, as entries of the operator table.
std::span<const Operator> native_operators();

}  // namespace strew::ops
