#include <cub/block/block_radix_sort.cuh>

#include "backends/cuda/kernels/resolve.cuh"
#include "backends/cuda/kernels/runs.cuh"

namespace strew::cuda {
namespace {

constexpr int kLargeBlock = 512;

// Sorts one block's pairs in place, on only the bits in which its own keys differ.
template <class Sort, int Items>
__device__ __forceinline__ void sort_stretch(const Pairs& pairs, Stretch own, std::uint32_t skipped,
                                             typename Sort::TempStorage& storage) {
  __shared__ std::uint32_t lowest;
  __shared__ std::uint32_t highest;
  if (threadIdx.x == 0) {
    lowest = skipped;
    highest = 0;
  }
  __syncthreads();

  auto* stored_keys = static_cast<std::uint32_t*>(pairs.keys.words);
  std::uint32_t keys[Items];
  std::uint32_t payloads[Items];
  std::uint32_t low = skipped;
  std::uint32_t high = 0;
  bool skips = false;
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const std::uint32_t place = own.begin + threadIdx.x * Items + i;
    keys[i] = place < own.end ? stored_keys[place] : skipped;
    payloads[i] = place < own.end ? pairs.payloads[place] : 0;
    low = min(low, keys[i]);
    if (keys[i] != skipped) high = max(high, keys[i]);
    skips = skips || keys[i] == skipped;
  }
  atomicMin(&lowest, low);
  atomicMax(&highest, high);
  skips = __syncthreads_or(skips) != 0;
  low = lowest;
  // Skipped steps, and the places past the end, sort just after the block's last key.
  const std::uint32_t after = highest < low ? 0 : highest - low + 1;
#pragma unroll
  for (int i = 0; i < Items; ++i) keys[i] = keys[i] == skipped ? after : keys[i] - low;
  const std::uint32_t largest = skips ? after : after - 1;
  Sort(storage).SortBlockedToStriped(keys, payloads, 0, 32 - __clz(largest | 1U));
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const std::uint32_t place = own.begin + i * blockDim.x + threadIdx.x;
    if (place < own.end) {
      stored_keys[place] = keys[i] == after ? skipped : keys[i] + low;
      pairs.payloads[place] = payloads[i];
    }
  }
}

template <int Threads, int Items>
__global__ void __launch_bounds__(Threads, 2)
    block_sort_kernel(const __grid_constant__ Steps steps, const Slab slab,
                      std::uint32_t block_steps, const Runs runs, std::int32_t* refusal) {
  using Sort = cub::BlockRadixSort<std::uint32_t, Threads, Items, std::uint32_t>;
  __shared__ union {
    typename Sort::TempStorage sort;
    std::uint32_t heads[Threads * Items];
  } shared;

  if (gridDim.x == 1 && threadIdx.x == 0) *runs.counts = {};
  const std::uint32_t begin = blockIdx.x * block_steps;
  const Stretch own{begin, min(begin + block_steps, slab.count)};
  for (std::uint32_t place = own.begin + threadIdx.x; place < own.end; place += Threads) {
    make_pair(steps, slab, place, runs.sorted, refusal);
  }
  // Both of these begin with a barrier.
  sort_stretch<Sort, Items>(runs.sorted, own, static_cast<std::uint32_t>(slab.skipped_key),
                            shared.sort);
  list_runs_in<Items>(runs, slab.skipped_key, own, own, shared.heads);
}

}  // namespace

void sort_in_blocks(const Steps& steps, const Slab& slab, std::uint32_t block_steps,
                    const Runs& runs, std::int32_t* refusal, cudaStream_t stream) {
  const unsigned blocks = blocks_for(slab.count, block_steps);
  if (blocks > 1) clear(runs.counts, sizeof(RunCounts), stream);
  if (slab.count <= kThreads) {
    launch(block_sort_kernel<kThreads, 1>, blocks, stream, steps, slab, block_steps, runs, refusal);
  } else {
    launch<kLargeBlock>(block_sort_kernel<kLargeBlock, kBlockSortSteps / kLargeBlock>, blocks,
                        stream, steps, slab, block_steps, runs, refusal);
  }
}

}  // namespace strew::cuda
