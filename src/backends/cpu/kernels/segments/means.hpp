#pragma once

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/moves.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

// `mean_rows`. A run's sums begin, grow and are divided in registers, so they need no table. Wide
// rows go in *blocks* of steps, which stay in the cache while one tile after another takes them.

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Takes one tile, from float `column` on, of the steps from `begin` up to `end`. The first of them
/// belongs to `slot`, or to a later one. Returns the first slot that is left unfinished.
template <bool IsListed, int N, int Vectors>
[[gnu::noinline]] std::int64_t mean_tile(const Tile<double, N, Vectors> tile, std::int64_t column,
                                         const MeanRows means, const Runs runs,
                                         const ListedRows data, std::int64_t slot,
                                         std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kSize = sizeof(float);
  const Tile<float, N, Vectors> floats{tile.last / 2};
  const std::byte* columns = data.first + column * kSize;
  std::byte* carried = means.sums + column * sizeof(double);
  const std::int64_t ahead = rows_ahead(data.width * kSize);
  // Memory is read fastest in sequence, so the tiles ask in turn for a stretch of the next block.
  const bool is_dense = data.unit == data.width * kSize;
  const std::byte* later =
      data.first + end * data.unit + (is_dense ? end - begin : 1) * column * kSize;
  const std::int64_t stride = is_dense ? floats.last + floats.kVector : data.unit;
  for (std::int64_t i = begin; slot < runs.count; ++slot) {
    const std::int64_t first = runs.offsets[slot];
    const std::int64_t last = runs.offsets[slot + 1];
    std::byte* out = means.first + slot * means.unit + column * kSize;
    if (first == last) {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) write_at(out + floats.offset(v), splat<N>(means.fill));
      continue;
    }
    Doubles<N> sums[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) sums[v] = splat<N>(-0.0);
    if (first < begin) tile.read(sums, carried);
    for (const std::int64_t stop = lesser(last, end); i < stop; ++i) {
      if (data.is_cold && IsListed) {
        prefetch_listed(floats, columns, data, i, ahead);
      } else if (data.is_cold) {
        floats.prefetch(later);
        later += stride;
      }
      const std::byte* row = columns + (IsListed ? data.rows[i] : i) * data.unit;
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[v] += load_doubles<float, N>(row + floats.offset(v));
    }
    if (last > end) {
      tile.write(carried, sums);
      break;
    }
    const auto count = static_cast<double>(last - first);
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      store<double, float, N>(out + floats.offset(v), sums[v] / count);
  }
  return slot;
}

inline void mean_rows(const MeanRows& means, const Runs& runs, const ListedRows& data) {
  constexpr std::int64_t kBlockBytes = 16 << 10;
  const std::int64_t length = greater<std::int64_t>(kBlockBytes / sizeof(float) / data.width, 8);
  for (std::int64_t slot = 0, begin = runs.offsets[0]; slot < runs.count;) {
    const std::int64_t end = lesser(begin + length, runs.offsets[runs.count]);
    const std::int64_t first = slot;
    for_each_tile<double>(data.width, [&](auto tile, std::int64_t offset) {
      const std::int64_t column = offset / std::int64_t{sizeof(double)};
      slot = data.rows != nullptr
                 ? mean_tile<true>(tile, column, means, runs, data, first, begin, end)
                 : mean_tile<false>(tile, column, means, runs, data, first, begin, end);
    });
    begin = end;
  }
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
