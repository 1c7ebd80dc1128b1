#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/launch.cuh"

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

/// The `bytes` at any address, extended with zeros. `bytes` is 1, 2, 4 or 8.
__device__ __forceinline__ std::uint64_t load_bits(const std::byte* address, unsigned bytes) {
  if ((reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) == 0) {
    if (bytes == 8) return load<std::uint64_t>(address);
    if (bytes == 4) return load<std::uint32_t>(address);
    if (bytes == 2) return load<std::uint16_t>(address);
  }
  std::uint64_t bits = 0;
#pragma unroll 1
  for (unsigned i = 0; i < bytes; ++i)
    bits |= std::uint64_t{load<std::uint8_t>(address + i)} << 8 * i;
  return bits;
}

__device__ __forceinline__ void store_bits(std::byte* address, std::uint64_t bits, unsigned bytes) {
  if ((reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) == 0) {
    if (bytes == 8) return store(address, bits);
    if (bytes == 4) return store(address, static_cast<std::uint32_t>(bits));
    if (bytes == 2) return store(address, static_cast<std::uint16_t>(bits));
  }
#pragma unroll 1
  for (unsigned i = 0; i < bytes; ++i) store(address + i, static_cast<std::uint8_t>(bits >> 8 * i));
}

/// One place in the window, for dst row 0 and src row 0.
struct Corner {
  std::byte* target;
  std::byte* values;
};

__device__ __forceinline__ Corner corner_of(const Window& window, std::int64_t outer,
                                            std::int64_t lane) {
  Corner corner{window.target + lane * window.target_stride,
                window.values + lane * window.value_stride};
#pragma unroll 1
  for (int axis = 0; axis < window.axis_count; ++axis) {
    const Division split = window.outer_window[axis].extent.divide(outer);
    corner.target += split.remainder * window.outer_window[axis].target_stride;
    corner.values += split.remainder * window.outer_window[axis].value_stride;
    outer = split.quotient;
  }
  return corner;
}

}  // namespace strew::cuda
