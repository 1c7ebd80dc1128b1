#include "probes.hpp"

#include "cuda_runtime.h"

__global__ void emulator::forgetful_kernel(std::uint8_t* seen) {
  __shared__ std::uint8_t counter;
  if (threadIdx.x == 0) seen[blockIdx.x] = counter;
  __syncthreads();
  if (threadIdx.x == 0) counter = 0;
}
