#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace strew::cuda {

/// Sends host memory as the arguments of kernels. Unlike a copy, a launch never waits for the
/// stream, and a graph keeps its arguments.
void upload_in_launches(std::byte* to, const std::byte* from, std::int64_t bytes,
                        cudaStream_t stream);

}  // namespace strew::cuda
