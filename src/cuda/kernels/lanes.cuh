#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/kernels/launch.cuh"

namespace strew::cuda {

/// What one instruction can read at most.
struct alignas(kWidestLane) WideLane {
  std::uint32_t words[4];
};

/// `address` must be aligned for `T`.
template <class T>
__device__ __forceinline__ T load(const std::byte* address) {
  return *reinterpret_cast<const T*>(address);
}

template <class T>
__device__ __forceinline__ void store(std::byte* address, const T& value) {
  *reinterpret_cast<T*>(address) = value;
}

/// One place in the window, for key 0 and position 0.
struct Corner {
  std::byte* target;
  std::byte* values;
};

__device__ __forceinline__ Corner corner_of(const Window& window, std::int64_t plane,
                                            std::int64_t lane) {
  Corner corner{window.target + lane * window.target_stride,
                window.values + lane * window.value_stride};
#pragma unroll 1
  for (int axis = 0; axis < window.axis_count; ++axis) {
    const Division split = window.planes[axis].extent.divide(plane);
    corner.target += split.remainder * window.planes[axis].target_stride;
    corner.values += split.remainder * window.planes[axis].value_stride;
    plane = split.quotient;
  }
  return corner;
}

}  // namespace strew::cuda
