#pragma once

#include <atomic>
#include <bit>
#include <tuple>

#include "cuda_runtime_api.h"
#include "emulator.hpp"

// The CUDA language, for a host compiler.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
// One block runs at a time. See `emulator::shared_memory`.
#define __shared__ static thread_local

struct dim3 {
  dim3() = default;
  explicit dim3(unsigned size) : x(size) {}
  unsigned x = 1;
};

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

inline int __syncthreads_or(int vote) { return emulator::barrier(vote != 0) ? 1 : 0; }
inline void __syncthreads() { emulator::barrier(false); }
inline int __clz(unsigned bits) { return std::countl_zero(bits); }

template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}

// Relaxed, as on a GPU, so that ThreadSanitizer takes no order from them.
template <class T, class Update>
T update_atomically(T* address, Update update) {
  const std::atomic_ref<T> word(*address);
  const T old = word.load(std::memory_order_relaxed);
  word.store(update(old), std::memory_order_relaxed);  // threads change places only at barriers
  return old;
}

template <class T>
T atomicAdd(T* address, T value) {
  return update_atomically(address, [=](T old) { return old + value; });
}

template <class T>
T atomicMin(T* address, T value) {
  return update_atomically(address, [=](T old) { return min(old, value); });
}

template <class T>
T atomicMax(T* address, T value) {
  return update_atomically(address, [=](T old) { return max(old, value); });
}

// Kernels use these two, which bypass the first cache, where a race does no harm.
template <class T>
T __ldcg(T* address) {
  return std::atomic_ref<T>(*address).load(std::memory_order_relaxed);
}

template <class T>
void __stwt(T* address, T value) {
  std::atomic_ref<T>(*address).store(value, std::memory_order_relaxed);
}

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  return emulator::launch(
      config->gridDim.x, config->blockDim.x, config->stream,
      [kernel, copies = std::tuple<Parameters...>(arguments...)] { std::apply(kernel, copies); });
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
