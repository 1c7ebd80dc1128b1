#include "backends/cuda/kernels/walk.cuh"

// The kernels that read segment ids and pointers for what they are, not as indices.

namespace strew::cuda {
namespace {

__device__ __forceinline__ Int128 integer_at(const Operand& operand, std::int64_t offset) {
  const std::uint64_t bits = bits_at(operand, offset);
  return read_index(&bits, operand.dtype).value;
}

__global__ void __launch_bounds__(kThreads)
    check_pointers_kernel(const __grid_constant__ Walk walk, const Pointers pointers,
                          std::int32_t* refusal) {
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    const Int128 pointer = integer_at(pointers.first, at.of[0]);
    const Int128 before =
        at.of[1] == 0 ? 0 : integer_at(pointers.first, at.of[0] - pointers.stride);
    if (pointer < before || pointer > pointers.extent) __stwt(refusal, 1);
  });
}

// It stays inside the line whatever the pointers are.
__global__ void __launch_bounds__(kThreads)
    search_pointers_kernel(const __grid_constant__ Walk walk, const Pointers pointers,
                           std::int64_t* ids) {
  for_each_element(walk, [&](std::int64_t number, const Offsets& at) {
    std::int64_t passed = 0;
    for (std::int64_t beyond = pointers.count; passed < beyond;) {
      const std::int64_t middle = passed + (beyond - passed) / 2;
      if (integer_at(pointers.first, at.of[0] + middle * pointers.stride) <= at.of[1]) {
        passed = middle + 1;
      } else {
        beyond = middle;
      }
    }
    ids[number] = passed < pointers.count ? passed - 1 : -1;
  });
}

__global__ void __launch_bounds__(kThreads)
    largest_kernel(const __grid_constant__ Walk walk, const Operand ids, LargestId* largest) {
  Int128 own = -1;
  for_each_element(walk, [&](std::int64_t /*number*/, const Offsets& at) {
    const Int128 id = integer_at(ids, at.of[0]);
    if (id > own) own = id;
  });
  if (own < 0) return;
  const auto id = static_cast<unsigned long long>(own);
  if (__ldcg(&largest->found) == 0) __stwt(&largest->found, 1);
  if (__ldcg(&largest->id) < id) atomicMax(&largest->id, id);
}

__global__ void __launch_bounds__(kThreads)
    pair_ids_kernel(const __grid_constant__ Walk walk, const Operand ids, const IdRule rule,
                    const IdPairs paired, std::int32_t* refusal) {
  for_each_element(walk, [&](std::int64_t number, const Offsets& at) {
    const std::uint64_t bits = bits_at(ids, at.of[0]);
    const PlacedId placed = place_id(&bits, rule);
    if (placed.outcome == IndexOutcome::refused) __stwt(refusal, 1);
    paired.pairs.keys.set(number, placed.outcome == IndexOutcome::inside
                                      ? static_cast<std::int64_t>(placed.id)
                                      : paired.skipped_key);
    paired.pairs.payloads[number] = static_cast<std::uint32_t>(number);
  });
}

__device__ __forceinline__ bool is_skipped(const IdPairs& sorted, std::int64_t place) {
  return sorted.can_skip && sorted.pairs.keys[place] == sorted.skipped_key;
}

__device__ __forceinline__ bool is_first(const IdPairs& sorted, std::int64_t place) {
  const Keys& keys = sorted.pairs.keys;
  return !is_skipped(sorted, place) && (place == 0 || keys[place] != keys[place - 1]);
}

__global__ void __launch_bounds__(kThreads)
    firsts_kernel(const IdPairs sorted, std::uint32_t* firsts) {
  for (std::int64_t place = thread_in_grid(); place < sorted.count; place += threads_in_grid()) {
    firsts[place] = is_first(sorted, place) ? 1 : 0;
  }
}

__global__ void __launch_bounds__(kThreads)
    distinct_kernel(const IdPairs sorted, const std::uint32_t* ranks, std::uint64_t* distinct,
                    std::int64_t* inverse) {
  for (std::int64_t place = thread_in_grid(); place < sorted.count; place += threads_in_grid()) {
    const std::int64_t rank = std::int64_t{ranks[place]} - 1;
    inverse[sorted.pairs.payloads[place]] = is_skipped(sorted, place) ? -1 : rank;
    if (is_first(sorted, place))
      distinct[rank] = static_cast<std::uint64_t>(sorted.pairs.keys[place]);
  }
}

}  // namespace

void check_pointers(const Walk& walk, const Pointers& pointers, std::int32_t* refusal,
                    cudaStream_t stream) {
  launch(check_pointers_kernel, looping_blocks(walk.count), stream, walk, pointers, refusal);
}

void search_pointers(const Walk& walk, const Pointers& pointers, std::int64_t* ids,
                     cudaStream_t stream) {
  launch(search_pointers_kernel, looping_blocks(walk.count), stream, walk, pointers, ids);
}

void find_largest(const Walk& walk, Operand ids, LargestId* largest, cudaStream_t stream) {
  // Every thread ends at the same address, so there should be no more than a GPU holds at once.
  constexpr std::int64_t kMostReducingBlocks = 1024;
  launch(largest_kernel, blocks_for(walk.count, kThreads, kMostReducingBlocks), stream, walk, ids,
         largest);
}

void pair_ids(const Walk& walk, Operand ids, const IdRule& rule, const IdPairs& pairs,
              std::int32_t* refusal, cudaStream_t stream) {
  launch(pair_ids_kernel, looping_blocks(walk.count), stream, walk, ids, rule, pairs, refusal);
}

void mark_firsts(const IdPairs& sorted, std::uint32_t* firsts, cudaStream_t stream) {
  launch(firsts_kernel, looping_blocks(sorted.count), stream, sorted, firsts);
}

void write_distinct(const IdPairs& sorted, const std::uint32_t* ranks, std::uint64_t* distinct,
                    std::int64_t* inverse, cudaStream_t stream) {
  launch(distinct_kernel, looping_blocks(sorted.count), stream, sorted, ranks, distinct, inverse);
}

}  // namespace strew::cuda
