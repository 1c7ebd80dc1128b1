#include <cub/device/device_scan.cuh>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/kernels/launchers.hpp"

namespace strew::cuda {
namespace {

// With no `scratch`, only sets `scratch_bytes`.
void scan(std::uint32_t* words, std::uint32_t count, std::byte* scratch, std::size_t& scratch_bytes,
          cudaStream_t stream) {
  expect_success(cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, words, words,
                                               static_cast<int>(count), stream),
                 "number what is kept");
}

}  // namespace

std::size_t scan_scratch_bytes(std::uint32_t count) {
  std::size_t bytes = 0;
  scan(nullptr, count, nullptr, bytes, nullptr);
  return bytes;
}

void scan_words(std::uint32_t* words, std::uint32_t count, std::byte* scratch,
                std::size_t scratch_bytes, cudaStream_t stream) {
  scan(words, count, scratch, scratch_bytes, stream);
}

}  // namespace strew::cuda
