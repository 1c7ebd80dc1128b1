#pragma once

#include "backends/cpu/schedule/traits.hpp"

namespace strew::cpu {

Strategy choose_strategy(const Traits& call);

/// Whether another `Spread` might call for another choice, and the call is long enough to sample.
bool counts_on_spread(const Traits& call, Strategy chosen);

}  // namespace strew::cpu
