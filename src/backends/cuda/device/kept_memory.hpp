#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include "backends/backend.hpp"

namespace strew::cuda {

/// It is ready in `stream`'s order. Throws `Error` if that is being captured.
std::shared_ptr<KeptMemory> keep_memory(int device, std::size_t bytes, cudaStream_t stream);

}  // namespace strew::cuda
