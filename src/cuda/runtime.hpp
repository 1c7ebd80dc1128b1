#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

// The CUDA runtime, as the back end uses it.

namespace strew::cuda {

/// Throws `Error` unless `result` is success. `action` completes "could not ...".
void expect_success(cudaError_t result, const char* action);

/// Makes a device current for as long as it lives.
class OnDevice {
 public:
  explicit OnDevice(int device);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  int device_;
  int previous_ = 0;
};

bool is_capturing(cudaStream_t stream);

void wait_for(cudaStream_t stream);

void clear(void* memory, std::size_t bytes, cudaStream_t stream);

/// The calling thread's word of host memory that kernels on any device can write.
std::int32_t* host_word();

/// Memory that is ready in `stream`'s order. Neither function waits for the GPU.
std::byte* allocate_on(int device, std::size_t bytes, cudaStream_t stream);
void release_on(int device, std::byte* memory, cudaStream_t stream) noexcept;

}  // namespace strew::cuda
