#pragma once

#include <cstdint>

#include "spec/problem.hpp"

namespace strew {

struct IndexErrorCounts {
  std::int64_t skipped = 0;
  std::int64_t out_of_range = 0;
};

/// Reads every index tuple, in order and on the host. Throws `Error` for the first that is refused.
///
/// It is slow: back ends find out for themselves whether there is such a tuple, and come here for
/// the message, which names the index and its value.
IndexErrorCounts scan_index_errors(const Problem& problem);

/// Throws the error for a tuple that a back end has found to be refused.
[[noreturn]] void refuse_indices(const Problem& problem);

}  // namespace strew
