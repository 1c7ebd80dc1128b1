#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arena.hpp"

namespace strew {

/// Whether a copy that only gains speed may take `bytes` of `limit`. It must leave the rest of the
/// call as much again, and the 16 KiB below which no limit is kept.
inline bool can_spare(std::size_t limit, std::int64_t bytes) {
  return Arena::rounded(static_cast<std::size_t>(bytes)) + (16 << 10) <= limit / 2;
}

}  // namespace strew
