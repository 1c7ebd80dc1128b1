#pragma once

#include "cub/stable_sort.hpp"
#include "emulator.hpp"

namespace cub {

template <class T>
struct DoubleBuffer {
  DoubleBuffer(T* current, T* alternate) : buffers{current, alternate} {}

  T* buffers[2];
  int selector = 0;
};

struct DeviceRadixSort {
  /// Like CUB's, it leaves the result in either buffer and spoils the other.
  template <class Key, class Value>
  static cudaError_t SortPairs(void* scratch, std::size_t& scratch_bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, std::size_t count, int /*begin_bit*/,
                               int end_bit, cudaStream_t stream) {
    const std::size_t needed = count / 2 + 1;
    if (scratch == nullptr) {
      scratch_bytes = needed;
      return cudaSuccess;
    }
    if (scratch_bytes < needed) return cudaErrorInvalidValue;
    keys.selector = values.selector = end_bit % 2;
    emulator::enqueue(stream, [=] {
      stable_sort_on_bits(keys.buffers[0], values.buffers[0], count, end_bit);
      settle(keys, count);
      settle(values, count);
      std::fill_n(static_cast<char*>(scratch), needed, 1);
    });
    return cudaSuccess;
  }

 private:
  template <class T>
  static void settle(const DoubleBuffer<T>& sorted, std::size_t count) {
    std::copy_n(sorted.buffers[0], count, sorted.buffers[1]);
    std::fill_n(sorted.buffers[1 - sorted.selector], count, ~T{0});
  }
};

}  // namespace cub
