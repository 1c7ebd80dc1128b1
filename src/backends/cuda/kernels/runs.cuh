#pragma once

#include <cstdint>

#include "backends/cuda/kernels/launch.cuh"

namespace strew::cuda {

/// The first place after `begin`, up to `limit`, with another key. It doubles its stride and then
/// halves it, so short runs cost one read and long ones a few.
__device__ __forceinline__ std::uint32_t end_of_run(const Keys& keys, std::uint32_t begin,
                                                    std::uint32_t limit) {
  const std::int64_t key = keys[begin];
  const auto continues = [&](std::uint32_t place) { return place < limit && keys[place] == key; };
  std::uint32_t last = begin;
  std::uint32_t stride = 1;
  for (; continues(last + stride); stride *= 2) last += stride;
  while ((stride /= 2) > 0) {
    if (continues(last + stride)) last += stride;
  }
  return last + 1;
}

/// Places in a slab.
struct Stretch {
  std::uint32_t begin;
  std::uint32_t end;
};

/// A whole block lists the runs that begin in `own`, a part of the stretch that is `sorted` with at
/// most `Items` places a thread. `heads` is shared memory with room for all of `own`.
template <unsigned Items>
__device__ __forceinline__ void list_runs_in(const Runs& runs, std::int64_t skipped_key,
                                             Stretch own, Stretch sorted, std::uint32_t* heads) {
  __shared__ std::uint32_t head_count;
  __shared__ std::uint32_t first_entry;
  if (threadIdx.x == 0) head_count = 0;
  __syncthreads();

  const Keys& keys = runs.sorted.keys;
  // All of a thread's reads are in flight at once.
  unsigned is_head = 0;
#pragma unroll
  for (unsigned i = 0; i < Items; ++i) {
    const std::uint32_t place = own.begin + i * blockDim.x + threadIdx.x;
    const std::uint32_t inside = min(place, own.end - 1);
    const std::int64_t key = keys[inside];
    const std::int64_t before = keys[max(inside, sorted.begin + 1) - 1];
    const bool begins = key != before || place == sorted.begin;
    if (begins && key != skipped_key && place < own.end) is_head |= 1U << i;
  }
#pragma unroll 1
  for (std::uint32_t place = own.begin + threadIdx.x; is_head != 0;
       is_head >>= 1U, place += blockDim.x) {
    if ((is_head & 1U) == 0) continue;
    const std::int64_t key = keys[place];
    if (sorted.end - place >= runs.long_run && keys[place + runs.long_run - 1] == key) {
      const std::uint32_t entry = runs.entry_of_long(atomicAdd(&runs.counts->long_runs, 1U));
      runs.begins[entry] = place;
      runs.ends[entry] = end_of_run(keys, place, sorted.end);
    } else {
      heads[atomicAdd(&head_count, 1U)] = place;
    }
  }
  __syncthreads();
  if (threadIdx.x == 0 && head_count > 0) {
    first_entry = atomicAdd(&runs.counts->short_runs, head_count);
  }
  __syncthreads();
  for (std::uint32_t head = threadIdx.x; head < head_count; head += blockDim.x) {
    runs.begins[first_entry + head] = heads[head];
    runs.ends[first_entry + head] = end_of_run(keys, heads[head], sorted.end);
  }
}

}  // namespace strew::cuda
