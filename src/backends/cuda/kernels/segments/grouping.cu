#include "backends/cuda/kernels/segments/matrices.cuh"

// The kernels that fill in `SegmentRuns`.

namespace strew::cuda {
namespace {

__global__ void __launch_bounds__(kThreads)
    pair_steps_kernel(const __grid_constant__ RowIndex ids, std::uint32_t count, const Pairs pairs,
                      std::int32_t* refusal) {
  for (std::int64_t step = thread_in_grid(); step < count; step += threads_in_grid()) {
    const std::int64_t segment = row_of(ids, step, refusal);
    pairs.keys.set(step, segment < 0 ? ids.rule.extent : segment);
    pairs.payloads[step] = static_cast<std::uint32_t>(step);
  }
}

__global__ void __launch_bounds__(kThreads)
    find_starts_kernel(const Keys keys, std::uint32_t count, std::uint32_t segment_count,
                       std::uint32_t* starts) {
  for (std::int64_t segment = thread_in_grid(); segment <= segment_count;
       segment += threads_in_grid()) {
    std::uint32_t passed = 0;
    for (std::uint32_t beyond = count; passed < beyond;) {
      const std::uint32_t middle = passed + (beyond - passed) / 2;
      if (keys[middle] < segment) {
        passed = middle + 1;
      } else {
        beyond = middle;
      }
    }
    starts[segment] = passed;
  }
}

// Pointers that pass their check are not negative, so their low bits are their value.
__global__ void __launch_bounds__(kThreads)
    copy_starts_kernel(const Pointers pointers, std::uint32_t* starts) {
  for (std::int64_t i = thread_in_grid(); i < pointers.count; i += threads_in_grid()) {
    starts[i] = static_cast<std::uint32_t>(
        load_bits(pointers.first.data + i * pointers.stride, pointers.first.bytes));
  }
}

__global__ void __launch_bounds__(kThreads)
    find_sources_kernel(const __grid_constant__ RowIndex index, const std::uint32_t* steps,
                        std::uint32_t count, std::uint32_t* sources) {
  for (std::int64_t place = thread_in_grid(); place < count; place += threads_in_grid()) {
    const std::int64_t row = row_of(index, steps != nullptr ? steps[place] : place);
    sources[place] = row < 0 ? kNoRow : static_cast<std::uint32_t>(row);
  }
}

}  // namespace

void pair_steps(const RowIndex& ids, std::uint32_t count, Pairs pairs, std::int32_t* refusal,
                cudaStream_t stream) {
  launch(pair_steps_kernel, looping_blocks(count), stream, ids, count, pairs, refusal);
}

void find_starts(Keys keys, std::uint32_t count, std::uint32_t segment_count, std::uint32_t* starts,
                 cudaStream_t stream) {
  launch(find_starts_kernel, looping_blocks(std::int64_t{segment_count} + 1), stream, keys, count,
         segment_count, starts);
}

void copy_starts(const Pointers& pointers, std::uint32_t* starts, cudaStream_t stream) {
  launch(copy_starts_kernel, looping_blocks(pointers.count), stream, pointers, starts);
}

void find_sources(const RowIndex& index, const std::uint32_t* steps, std::uint32_t count,
                  std::uint32_t* sources, cudaStream_t stream) {
  launch(find_sources_kernel, looping_blocks(count), stream, index, steps, count, sources);
}

}  // namespace strew::cuda
