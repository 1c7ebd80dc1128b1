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

/// Position `i` of `samples` that are spread over `count`, with no period for the ids to share.
inline std::int64_t sample_position(std::int64_t i, std::int64_t samples, std::int64_t count) {
  const Range stratum = Range{0, count}.part(i, samples);
  const Id noise = static_cast<Id>(i + 1) * 0x9E3779B97F4A7C15 >> 33U;
  return stratum.begin + static_cast<std::int64_t>(noise) % stratum.size();
}

/// Replaces the ids by their ranks, writes the distinct ones to `sorted`, and returns their number.
std::int64_t rank_by_sorting(std::span<Id> ids, Id* sorted, IdRange range, const HostBackend& host,
                             const Options& options);

}  // namespace strew::cpu::ranking
