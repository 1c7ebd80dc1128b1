#pragma once

#include "cub/stable_sort.hpp"
#include "cuda_runtime.h"

namespace cub {

template <class Key, int Threads, int Items, class Value>
class BlockRadixSort {
 public:
  struct TempStorage {
    Key keys[Threads * Items];
    Value values[Threads * Items];
  };

  explicit BlockRadixSort(TempStorage& storage) : storage_(storage) {}

  /// Like CUB's, it neither begins nor ends with a barrier.
  void SortBlockedToStriped(Key (&keys)[Items], Value (&values)[Items], int /*begin_bit*/,
                            int end_bit) {
    for (int i = 0; i < Items; ++i) {
      storage_.keys[threadIdx.x * Items + i] = keys[i];
      storage_.values[threadIdx.x * Items + i] = values[i];
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      stable_sort_on_bits(storage_.keys, storage_.values, Threads * Items, end_bit);
    }
    __syncthreads();
    for (int i = 0; i < Items; ++i) {
      keys[i] = storage_.keys[i * Threads + threadIdx.x];
      values[i] = storage_.values[i * Threads + threadIdx.x];
    }
  }

 private:
  TempStorage& storage_;
};

}  // namespace cub
