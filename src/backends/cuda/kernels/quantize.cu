#include "backends/cuda/kernels/walk.cuh"
#include "spec/quantization.hpp"

namespace strew::cuda {
namespace {

__device__ __forceinline__ float factor_at(const Factor& factor, std::int64_t offset) {
  const Operand& tensor = factor.tensor;
  return tensor.data == nullptr ? factor.number : read_float(tensor.data + offset, tensor.dtype);
}

__global__ void __launch_bounds__(kThreads)
    quantize_kernel(const __grid_constant__ Walk walk, const Operand codes, const Operand reals,
                    const Factor scale, const Factor zero_point) {
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    codes.data[at.of[0]] = quantize_as(codes.dtype, read_float(reals.data + at.of[1], reals.dtype),
                                       factor_at(scale, at.of[2]), factor_at(zero_point, at.of[3]));
  });
}

__global__ void __launch_bounds__(kThreads)
    dequantize_kernel(const __grid_constant__ Walk walk, const Operand codes, const Operand reals,
                      const Factor scale, const Skips skips, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    std::byte* real = reals.data + at.of[1];
    if (skips.marks != nullptr && skips.marks[at.of[0]] != std::byte{0}) {
      store_bits(real, skips.fill, reals.bytes);
    } else {
      write_float(real, reals.dtype,
                  dequantize_as(codes.dtype, codes.data[at.of[0]], factor_at(scale, at.of[2])));
    }
  });
}

}  // namespace

void quantize_reals(const Walk& walk, Operand codes, Operand reals, Factor scale, Factor zero_point,
                    cudaStream_t stream) {
  launch(quantize_kernel, looping_blocks(walk.count), stream, walk, codes, reals, scale,
         zero_point);
}

void dequantize_codes(const Walk& walk, Operand codes, Operand reals, Factor scale, Skips skips,
                      Queue queue) {
  launch(dequantize_kernel, looping_blocks(walk.count), queue.stream, walk, codes, reals, scale,
         skips, queue.gate);
}

}  // namespace strew::cuda
