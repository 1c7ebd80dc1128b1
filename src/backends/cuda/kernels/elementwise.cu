#include "backends/cuda/kernels/reals.cuh"
#include "backends/cuda/kernels/walk.cuh"
#include "spec/conversion.hpp"

namespace strew::cuda {
namespace {

__device__ __forceinline__ double double_at(const Operand& operand, std::int64_t offset) {
  return real_of(bits_at(operand, offset), operand.dtype);
}

__global__ void __launch_bounds__(kThreads)
    cast_kernel(const __grid_constant__ Walk walk, const Operand out, const Operand a,
                const std::int32_t* gate) {
  if (is_shut(gate)) return;
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    write_number(out.data + at.of[0], out.dtype, read_number(a.data + at.of[1], a.dtype), a.dtype);
  });
}

template <Formula Which>
__global__ void __launch_bounds__(kThreads)
    map_kernel(const __grid_constant__ Walk walk, const Operands operands,
               const FloatFunction function, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    const double result =
        evaluate<Which>(double_at(operands.a, at.of[1]), double_at(operands.b, at.of[2]),
                        function.mark, function.filler);
    const Operand& out = operands.out;
    store_bits(out.data + at.of[0], bits_of_real(result, out.dtype), out.bytes);
  });
}

__global__ void __launch_bounds__(kThreads)
    compare_kernel(const __grid_constant__ Walk walk, const Operands operands, const Equal equal,
                   const Outcomes outcomes, const std::int32_t* gate) {
  if (is_shut(gate)) return;
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    const bool hit = equal(bits_at(operands.a, at.of[1]), bits_at(operands.b, at.of[2]));
    if (!hit && !outcomes.writes_unequal) return;
    store_bits(operands.out.data + at.of[0],
               hit ? outcomes.equal + static_cast<std::uint64_t>(at.of[3]) : outcomes.unequal,
               operands.out.bytes);
  });
}

}  // namespace

void cast_numbers(const Walk& walk, Operand out, Operand a, Queue queue) {
  launch(cast_kernel, looping_blocks(walk.count), queue.stream, walk, out, a, queue.gate);
}

void map_floats(const Walk& walk, const Operands& operands, const FloatFunction& function,
                Queue queue) {
  using Kernel = void (*)(Walk, Operands, FloatFunction, const std::int32_t*);
  const Kernel kernel = with_formula(
      function.formula, []<class Tag>(Tag) -> Kernel { return map_kernel<Tag::value>; });
  launch(kernel, looping_blocks(walk.count), queue.stream, walk, operands, function, queue.gate);
}

void write_comparison(const Walk& walk, const Operands& operands, Equal equal,
                      const Outcomes& outcomes, Queue queue) {
  launch(compare_kernel, looping_blocks(walk.count), queue.stream, walk, operands, equal, outcomes,
         queue.gate);
}

}  // namespace strew::cuda
