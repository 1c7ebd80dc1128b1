#include "cuda/kernels/resolve.cuh"
#include "cuda/kernels/runs.cuh"

// The kernels that look at every step once.

namespace strew::cuda {
namespace {

// They wait on one read at a time, so they need every thread that a multiprocessor can hold.
constexpr int kResidentBlocks = 6;
constexpr std::uint32_t kPlacesPerBlock = 2048;

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    check_kernel(const __grid_constant__ Steps steps, std::int32_t* refusal) {
  for (std::int64_t step = thread_in_grid(); step < steps.count; step += threads_in_grid()) {
    key_of(steps, step, {}, refusal);
  }
}

// Going backwards, most steps find that they have lost already and need no atomic.
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    elect_kernel(const __grid_constant__ Steps steps, std::uint32_t* winners,
                 std::int32_t* refusal) {
  for (std::int64_t step = steps.count - 1 - thread_in_grid(); step >= 0;
       step -= threads_in_grid()) {
    const std::int64_t key = key_of(steps, step, origin_of(steps, step), refusal);
    const auto bid = static_cast<std::uint32_t>(step + 1);
    if (key != kSkipped && __ldcg(winners + key) < bid) atomicMax(winners + key, bid);
  }
}

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    pairs_kernel(const __grid_constant__ Steps steps, const Slab slab, const Pairs pairs,
                 RunCounts* counts, std::int32_t* refusal) {
  if (thread_in_grid() == 0) *counts = {};
  for (std::int64_t place = thread_in_grid(); place < slab.count; place += threads_in_grid()) {
    make_pair(steps, slab, static_cast<std::uint32_t>(place), pairs, refusal);
  }
}

__global__ void __launch_bounds__(kThreads) runs_kernel(const Runs runs, std::int64_t skipped_key) {
  __shared__ std::uint32_t heads[kPlacesPerBlock];
  const std::uint32_t begin = blockIdx.x * kPlacesPerBlock;
  list_runs_in<kPlacesPerBlock / kThreads>(runs, skipped_key,
                                           {begin, min(begin + kPlacesPerBlock, runs.pair_count)},
                                           {0, runs.pair_count}, heads);
}

unsigned blocks_for_steps(std::int64_t count) {
  return blocks_for(count, kThreads, kMostLoopingBlocks);
}

}  // namespace

void check_steps(const Steps& steps, std::int32_t* refusal, cudaStream_t stream) {
  launch(check_kernel, blocks_for_steps(steps.count), stream, steps, refusal);
}

void elect_writers(const Steps& steps, std::uint32_t* winners, std::int32_t* refusal,
                   cudaStream_t stream) {
  launch(elect_kernel, blocks_for_steps(steps.count), stream, steps, winners, refusal);
}

void make_pairs(const Steps& steps, const Slab& slab, Pairs pairs, RunCounts* counts,
                std::int32_t* refusal, cudaStream_t stream) {
  launch(pairs_kernel, blocks_for_steps(slab.count), stream, steps, slab, pairs, counts, refusal);
}

void list_runs(const Runs& runs, std::int64_t skipped_key, cudaStream_t stream) {
  launch(runs_kernel, blocks_for(runs.pair_count, kPlacesPerBlock), stream, runs, skipped_key);
}

}  // namespace strew::cuda
