#include <algorithm>
#include <cstring>

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/upload.hpp"

namespace strew::cuda {
namespace {

struct Parcel {
  std::int64_t size;
  std::byte bytes[4000];
};

__global__ void __launch_bounds__(kThreads)
    upload_kernel(const __grid_constant__ Parcel parcel, std::byte* to) {
  if (thread_in_grid() < parcel.size) to[thread_in_grid()] = parcel.bytes[thread_in_grid()];
}

}  // namespace

void upload_in_launches(std::byte* to, const std::byte* from, std::int64_t bytes,
                        cudaStream_t stream) {
  Parcel parcel{};
  for (std::int64_t sent = 0; sent < bytes; sent += parcel.size) {
    parcel.size = std::min<std::int64_t>(bytes - sent, sizeof(parcel.bytes));
    std::memcpy(parcel.bytes, from + sent, parcel.size);
    launch(upload_kernel, blocks_for(parcel.size, kThreads), stream, parcel, to + sent);
  }
}

}  // namespace strew::cuda
