#pragma once

#include <memory>

#include "backends/job.hpp"

namespace strew::cuda {

std::unique_ptr<Job> prepare_job(const Problem& problem, const Options& options);

}  // namespace strew::cuda
