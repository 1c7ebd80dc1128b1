#pragma once

#include <memory>

#include "backends/job.hpp"

// A sum without `include_self`, such as a segment's, needs state to tell each element's first
// update. Into zeros, a plain sum gives the same bits several times as fast, but for one case: 0
// plus only -0s is +0.

namespace strew::cpu {

using PrepareJob = std::unique_ptr<Job> (*)(const Problem&, const Options&);

/// Whether the problem is such a sum, of narrow rows, into one repeated value.
bool may_sum_into_zeros(const Problem& problem);

/// Runs the plain sum if that value is 0, and the one with state where the two might differ.
std::unique_ptr<Job> prepare_zero_sum(const Problem& problem, const Options& options,
                                      PrepareJob prepare);

}  // namespace strew::cpu
