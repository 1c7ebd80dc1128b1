#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/machine.hpp"
#include "strew/options.hpp"

// The bytes that any planner may count on.

namespace strew::cpu {

/// The documented bound on scratch, besides a tile for each thread.
inline constexpr std::int64_t kScratchPerStep = 16;

inline std::int64_t core_cache_for(const Options& options) {
  return options.tuning.cache_bytes > 0 ? options.tuning.cache_bytes : core_cache_bytes();
}

inline std::int64_t shared_cache_for(const Options& options) {
  return options.tuning.cache_bytes > 0 ? 8 * options.tuning.cache_bytes : shared_cache_bytes();
}

inline std::int64_t scratch_limit_of(const Options& options) {
  return static_cast<std::int64_t>(std::min<std::size_t>(options.scratch_limit, INT64_MAX));
}

}  // namespace strew::cpu
