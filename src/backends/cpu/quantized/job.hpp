#pragma once

#include <memory>

#include "backends/backend.hpp"

namespace strew::cpu::quantized {

/// The job for a problem with a `Scaling`. It converts each row on its way, with no temporary.
std::unique_ptr<Job> prepare(const DeviceBackend& backend, const Problem& problem,
                             const Options& options);

}  // namespace strew::cpu::quantized
