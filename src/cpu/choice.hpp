#pragma once

#include "cpu/traits.hpp"

namespace strew::cpu {

Strategy choose_strategy(const Traits& call);

/// Whether another `Spread` might call for another choice, and the call is long enough to sample.
bool counts_on_spread(const Traits& call, Strategy chosen);

}  // namespace strew::cpu
