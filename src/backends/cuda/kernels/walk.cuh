#pragma once

#include <cstdint>

#include "backends/cuda/kernels/elementwise.hpp"
#include "backends/cuda/kernels/lanes.cuh"

namespace strew::cuda {

struct Offsets {
  std::int64_t of[Walk::kWalked];
};

/// Calls `visit(number, offsets)` for this thread's share of the elements.
template <class Visit>
__device__ __forceinline__ void for_each_element(const Walk& walk, Visit visit) {
  for (std::int64_t number = thread_in_grid(); number < walk.count; number += threads_in_grid()) {
    Offsets offsets{};
    std::int64_t rest = number;
#pragma unroll 1
    for (int axis = 0; axis < walk.axis_count; ++axis) {
      const Division split =
          axis + 1 < walk.axis_count ? walk.axes[axis].extent.divide(rest) : Division{0, rest};
#pragma unroll
      for (int t = 0; t < Walk::kWalked; ++t) {
        offsets.of[t] += split.remainder * walk.axes[axis].strides[t];
      }
      rest = split.quotient;
    }
    visit(number, offsets);
  }
}

__device__ __forceinline__ std::uint64_t bits_at(const Operand& operand, std::int64_t offset) {
  return load_bits(operand.data + offset, operand.bytes);
}

}  // namespace strew::cuda
