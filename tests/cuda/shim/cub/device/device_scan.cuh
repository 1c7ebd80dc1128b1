#pragma once

#include <cstddef>
#include <numeric>

#include "emulator.hpp"

namespace cub {

struct DeviceScan {
  template <class T>
  static cudaError_t InclusiveSum(void* scratch, std::size_t& scratch_bytes, T* from, T* to,
                                  int count, cudaStream_t stream) {
    if (scratch == nullptr) {
      scratch_bytes = 1;
    } else {
      emulator::enqueue(stream, [=] { std::inclusive_scan(from, from + count, to); });
    }
    return cudaSuccess;
  }
};

}  // namespace cub
