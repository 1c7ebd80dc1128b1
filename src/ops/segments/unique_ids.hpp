#pragma once

#include <cstdint>
#include <optional>

#include "backends/backend.hpp"

namespace strew::segments {

/// What a `UniqueIds` holds, for a caller who may do without the ranks.
struct FoundIds {
  DistinctIds distinct;
  View sorted;
  /// Absent if the ids can number the segments themselves: those that count are below
  /// `unranked_limit`, and the others are negative or above the largest of `sorted`.
  std::optional<View> ranks;
};

FoundIds find_ids(const View& ids, std::optional<std::int64_t> num_segments, const Options& options,
                  std::int64_t unranked_limit = 0);

}  // namespace strew::segments
