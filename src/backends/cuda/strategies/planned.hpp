#pragma once

#include <cstdint>
#include <memory>

#include "backends/cuda/kernels/launchers.hpp"
#include "spec/planned_index.hpp"

namespace strew::cuda {

/// A plan's own copy of `runs`, which must all be listed as short, with flat destinations as dst
/// rows and step numbers as payloads.
std::unique_ptr<const Grouping> keep_runs(const Runs& runs, std::int64_t skipped_key, int device,
                                          cudaStream_t stream);

}  // namespace strew::cuda
