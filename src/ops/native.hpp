#pragma once

#include <span>

#include "strew/operator.hpp"

namespace strew::ops {

/// strew's own scatters and gathers, as entries of the operator table.
std::span<const Operator> native_operators();

/// The native gather that reads what `scatter` writes.
constexpr Operator gather_of(const Operator& scatter, std::string_view name) {
  return {.name = name,
          .native = true,
          .direction = Direction::gather,
          .form = scatter.form,
          .negative = scatter.negative,
          .takes_scale = scatter.takes_scale};
}

}  // namespace strew::ops
