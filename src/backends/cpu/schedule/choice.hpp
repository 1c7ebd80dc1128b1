#pragma once

#include "backends/cpu/schedule/traits.hpp"

namespace strew::cpu {

Strategy choose_strategy(const Traits& call);

/// Whether another `IndexDistribution` might call for another choice, and the call is long enough
/// to sample.
bool counts_on_distribution(const Traits& call, Strategy chosen);

}  // namespace strew::cpu
