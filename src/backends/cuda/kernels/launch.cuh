#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/kernels/launchers.hpp"

namespace strew::cuda {

inline constexpr int kThreads = 256;

/// The threads that one multiprocessor holds, or fewer. ptxas refuses launch bounds that need more.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr int kResidentThreads = 1024;
#else
inline constexpr int kResidentThreads = 1536;
#endif

/// For `__launch_bounds__`: `wanted` blocks of `kThreads` on each multiprocessor, or all that fit.
constexpr int resident_blocks(int wanted) {
  return wanted * kThreads <= kResidentThreads ? wanted : kResidentThreads / kThreads;
}

/// Several times what a GPU holds at once, so that uneven blocks even out. Kernels whose amount of
/// work only the device knows stop here and loop, since even an empty block takes time.
inline constexpr std::int64_t kMostLoopingBlocks = 16384;
inline constexpr std::int64_t kMostBlocks = INT32_MAX;

inline unsigned blocks_for(std::int64_t items, std::int64_t per_block,
                           std::int64_t most = kMostBlocks) {
  const std::int64_t blocks = (items + per_block - 1) / per_block;
  return static_cast<unsigned>(blocks < most ? blocks : most);
}

/// For a kernel whose threads stride over `items`.
inline unsigned looping_blocks(std::int64_t items) {
  return blocks_for(items, kThreads, kMostLoopingBlocks);
}

template <int Threads = kThreads, class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), unsigned blocks, cudaStream_t stream,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(Threads);
  config.stream = stream;
  expect_success(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

__device__ __forceinline__ std::int64_t thread_in_grid() {
  return std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

__device__ __forceinline__ std::int64_t threads_in_grid() {
  return std::int64_t{gridDim.x} * kThreads;
}

__device__ __forceinline__ bool is_shut(const std::int32_t* gate) {
  return gate != nullptr && *gate != 0;
}

/// For a kernel with a barrier, which all of a block must reach or leave out together. A call on
/// another stream may set the word between two threads' reads.
__device__ __forceinline__ bool is_shut_for_block(const std::int32_t* gate) {
  return gate != nullptr && __syncthreads_or(*gate) != 0;
}

}  // namespace strew::cuda
