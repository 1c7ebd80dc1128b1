#pragma once

#include "backends/cpu/schedule/call_traits.hpp"

namespace strew::cpu {

Strategy choose_strategy(const CallTraits& call);

/// Whether another `IndexDistribution` might call for another choice, and the call is long enough
/// to sample.
bool counts_on_distribution(const CallTraits& call, Strategy chosen);

}  // namespace strew::cpu
