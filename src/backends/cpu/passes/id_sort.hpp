#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/range.hpp"

// Ids that an `IdRule` has placed, and their ranks by sorting.

namespace strew::cpu::ranking {

using Id = std::uint64_t;

/// Also the rank -1. Only unsigned ids without a bound can have this value, and none of them is
/// skipped, so an id is skipped if and only if it lies outside the `IdRange`.
inline constexpr Id kSkipped = std::numeric_limits<Id>::max();

struct IdRange {
  Id least = std::numeric_limits<Id>::max();
  Id greatest = 0;

  void include(Id id) {
    least = std::min(least, id);
    greatest = std::max(greatest, id);
  }
  [[nodiscard]] bool empty() const { return least > greatest; }
  [[nodiscard]] Id width() const { return greatest - least; }
};

/// Replaces the ids by their ranks, writes the distinct ones to `sorted`, and returns their number.
std::int64_t rank_by_sorting(std::span<Id> ids, Id* sorted, IdRange range, const HostBackend& host,
                             const Options& options);

}  // namespace strew::cpu::ranking
