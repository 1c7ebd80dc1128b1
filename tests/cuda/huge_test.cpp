#include "harness.hpp"
#include "on_gpu.hpp"

// Keys and positions beyond 32 bits. It takes a real GPU, and 9 GB of its memory.

namespace strew::testing {
namespace {

const Test kHuge("tensors_of_more_than_2_to_the_32_elements_work", [] {
  constexpr std::int64_t kFar = (std::int64_t{1} << 32) + 3;
  const Stream stream;
  const Memory x = gpu_memory(kFar + 1);
  const Memory updates = gpu_memory(kFar + 3);
  const Memory index = gpu_memory(6 * sizeof(std::int64_t));
  // If keys were cut to 32 bits, 3 and kFar would be one run.
  const std::int64_t indices[] = {kFar, 3, kFar, 3, kFar, 3};
  const std::uint8_t values[] = {1, 2, 4, 8, 16, 32};
  stream.upload(index.get(), indices, sizeof(indices));
  stream.upload(updates.get(), values, 3);
  stream.upload(updates.get() + kFar, values + 3, 3);

  const MutableView target(x.get(), DType::uint8, {kFar + 1}, {1}, kGpu);
  for (const Op op : {Op::add, Op::set}) {
    const std::uint8_t old = 100;
    for (const std::int64_t at : {std::int64_t{3}, kFar}) stream.upload(x.get() + at, &old, 1);
    scatter(target, target, View(index.get(), DType::int64, {2, 3}, {24, 8}, kGpu),
            View(updates.get(), DType::uint8, {2, 3}, {kFar, 1}, kGpu), op, 0,
            {.stream = stream.get()});
    std::uint8_t near = 0;
    std::uint8_t far = 0;
    stream.download(&near, x.get() + 3, 1);
    stream.download(&far, x.get() + kFar, 1);
    expect(op == Op::add ? near == 142 && far == 121 : near == 32 && far == 16);
  }
});

}  // namespace
}  // namespace strew::testing
