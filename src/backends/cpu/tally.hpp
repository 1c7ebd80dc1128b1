#pragma once

#include <atomic>
#include <cstdint>

#include "strew/detail/tuning.hpp"

namespace strew::cpu {

/// Adds `amount` to one of a call's `counters`, if it has any.
inline void tally(Counters* counters, std::atomic<std::int64_t> Counters::* counter,
                  std::int64_t amount) {
  if (counters != nullptr) (counters->*counter).fetch_add(amount, std::memory_order_relaxed);
}

}  // namespace strew::cpu
