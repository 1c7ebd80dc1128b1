#pragma once

#include <cstdint>

// What the operating system says of the processor.

namespace strew::cpu {

/// The size of the data cache at level 1, 2 or 3, or 0 if that is unknown. Level 2 is one core's.
std::int64_t reported_cache_bytes(int level);

/// How many threads can run side by side at full speed, or 0 if that is unknown.
std::int64_t reported_cores();

}  // namespace strew::cpu
