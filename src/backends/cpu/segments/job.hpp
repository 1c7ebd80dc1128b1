#pragma once

#include <memory>

#include "backends/job.hpp"
#include "spec/problem.hpp"
#include "strew/options.hpp"

namespace strew::cpu::segments {

/// A job that reduces rows by segment. Null if the problem is no such reduction, or the general
/// strategies suit it better.
std::unique_ptr<Job> prepare(const Problem& problem, const Options& options);

}  // namespace strew::cpu::segments
