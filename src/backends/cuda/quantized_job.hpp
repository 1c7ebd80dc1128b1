#pragma once

#include <memory>

#include "backends/job.hpp"

namespace strew::cuda {

/// The job for a problem with a `Scaling`. Its codes pass through scratch, a byte for each value.
std::unique_ptr<Job> prepare_quantized_job(const Problem& problem, const Options& options);

}  // namespace strew::cuda
