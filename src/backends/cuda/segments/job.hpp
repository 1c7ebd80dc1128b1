#pragma once

#include <memory>

#include "backends/job.hpp"

// Jobs for the problems of segments and edges, which build no term in memory. Each function gives
// null for a problem that its kernels cannot serve.

namespace strew::cuda {

/// For statistics, offsets, a gate or weights of any shape.
std::unique_ptr<Job> fuse_segments(const Problem& problem, const Options& options);

/// For an ordinary scatter. Also null where the general strategies do as well.
std::unique_ptr<Job> prepare_segments(const Problem& problem, const Options& options);

std::unique_ptr<Job> fuse_dots(const Problem& problem, const Options& options);

}  // namespace strew::cuda
