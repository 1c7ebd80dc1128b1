#pragma once

#include <functional>

#include "cuda_runtime_api.h"

// What the emulator's devices, streams and memory ask of each other.

namespace emulator {

/// As on a real machine, asking makes a context there.
int current_device();

/// For the calls that CUDA holds to be unsafe while any thread captures. Spoils those captures.
bool spoils_a_capture();

bool is_capturing(cudaStream_t stream);

/// Runs `work` while the memory of the other GPUs holds rubbish, and garbles what it writes there.
void run_on(int device, const std::function<void()>& work);

template <class T>
cudaError_t give(T* result, T value) {
  *result = value;
  return cudaSuccess;
}

}  // namespace emulator
