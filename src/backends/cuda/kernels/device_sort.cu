#include <cub/device/device_radix_sort.cuh>
#include <utility>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/kernels/launchers.hpp"

namespace strew::cuda {
namespace {

// With no `scratch`, only sets `scratch_bytes`.
template <class Key>
void sort(Pairs& pairs, Pairs& spare, std::uint32_t count, int key_bits, std::byte* scratch,
          std::size_t& scratch_bytes, cudaStream_t stream) {
  cub::DoubleBuffer<Key> keys(static_cast<Key*>(pairs.keys.words),
                              static_cast<Key*>(spare.keys.words));
  cub::DoubleBuffer<std::uint32_t> payloads(pairs.payloads, spare.payloads);
  expect_success(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, payloads, count, 0,
                                                 key_bits, stream),
                 "sort the indices");
  if (keys.selector != 0) std::swap(pairs.keys, spare.keys);
  if (payloads.selector != 0) std::swap(pairs.payloads, spare.payloads);
}

auto sort_for(bool wide_keys) { return wide_keys ? sort<std::uint64_t> : sort<std::uint32_t>; }

}  // namespace

std::size_t sort_scratch_bytes(std::uint32_t count, bool wide_keys, int key_bits) {
  Pairs none{};
  std::size_t bytes = 0;
  sort_for(wide_keys)(none, none, count, key_bits, nullptr, bytes, nullptr);
  return bytes;
}

void sort_pairs(Pairs& pairs, Pairs& spare, std::uint32_t count, int key_bits, std::byte* scratch,
                std::size_t scratch_bytes, cudaStream_t stream) {
  sort_for(pairs.keys.wide)(pairs, spare, count, key_bits, scratch, scratch_bytes, stream);
}

}  // namespace strew::cuda
