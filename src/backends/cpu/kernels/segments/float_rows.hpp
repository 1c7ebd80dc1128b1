#pragma once

#include "backends/cpu/kernels/segments/by_run.hpp"
#include "backends/cpu/kernels/segments/maps.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

// Runs of float32 rows, whose terms are worked out in registers. A map and then a fold give the
// same bits, but in turns: the one waits for memory while the other has nothing to wait for.

namespace strew::cpu::STREW_ISA::segment_kernels::float_rows {

// Each reducer holds the states of `N` columns. `at` counts elements from the first slot.

template <int N>
using Words = Lanes<std::int32_t, N>;

/// `N` doubles, in as many vectors as that takes.
template <int N>
struct Halves {
  static constexpr int kWide = kLanes<double> < N ? kLanes<double> : N;
  static constexpr int kHalves = N / kWide;
  Doubles<kWide> lanes[kHalves];

  STREW_INLINE void read(const std::byte* table, std::int64_t at) {
#pragma GCC unroll 2
    for (int h = 0; h < kHalves; ++h) lanes[h] = lanes_at<double, kWide>(table, at + h * kWide);
  }
  STREW_INLINE void write(std::byte* table, std::int64_t at) const {
#pragma GCC unroll 2
    for (int h = 0; h < kHalves; ++h) write_at(table + (at + h * kWide) * sizeof(double), lanes[h]);
  }
  STREW_INLINE static Doubles<kWide> half_of(const std::byte* floats, int half) {
    return load_doubles<float, kWide>(floats + sizeof(float) * half * kWide);
  }
};

template <int N>
STREW_INLINE Words<N> keys_of(const std::byte* floats, const KeyRule& rule) {
  return bits_as<Words<N>>(Keys<std::uint32_t>::key_of<N>(floats, rule));
}

template <int N>
struct Sum {
  static constexpr int kMostVectors = 4;
  Halves<N> sums;

  STREW_INLINE void read(const RowTables& tables, std::int64_t at) { sums.read(tables.states, at); }
  STREW_INLINE void take(const RowTables& /*tables*/, const std::byte* x, std::uint32_t /*step*/) {
#pragma GCC unroll 2
    for (int h = 0; h < Halves<N>::kHalves; ++h) sums.lanes[h] += Halves<N>::half_of(x, h);
  }
  STREW_INLINE void write(const RowTables& tables, std::int64_t at) const {
    sums.write(tables.states, at);
  }
};

template <int N>
struct Deviations {
  static constexpr int kMostVectors = 2;
  Halves<N> centers;
  Halves<N> sums;
  Halves<N> squares;

  STREW_INLINE void read(const RowTables& tables, std::int64_t at) {
    centers.read(tables.centers, at);
    sums.read(tables.states, at);
    squares.read(tables.squares, at);
  }
  STREW_INLINE void take(const RowTables& /*tables*/, const std::byte* x, std::uint32_t /*step*/) {
#pragma GCC unroll 2
    for (int h = 0; h < Halves<N>::kHalves; ++h) {
      const auto deviation = Halves<N>::half_of(x, h) - centers.lanes[h];
      sums.lanes[h] += deviation;
      squares.lanes[h] += deviation * deviation;
    }
  }
  STREW_INLINE void write(const RowTables& tables, std::int64_t at) const {
    sums.write(tables.states, at);
    squares.write(tables.squares, at);
  }
};

template <int N>
struct Greatest {
  static constexpr int kMostVectors = 8;
  Words<N> best;

  STREW_INLINE void read(const RowTables& tables, std::int64_t at) {
    best = lanes_at<std::int32_t, N>(tables.states, at);
  }
  STREW_INLINE void take(const RowTables& tables, const std::byte* x, std::uint32_t /*step*/) {
    best = IntegerExtreme<true>{}(best, keys_of<N>(x, tables.rule));
  }
  STREW_INLINE void write(const RowTables& tables, std::int64_t at) const {
    write_at(tables.states + at * sizeof(std::int32_t), best);
  }
};

template <int N>
struct Rank {
  static constexpr int kMostVectors = 8;
  using Each = std::make_integer_sequence<int, N>;
  Words<N> best;
  Words<N> low;

  STREW_INLINE void read(const RowTables& tables, std::int64_t at) {
    low = unzip<0, N>(tables.states + at * sizeof(std::int64_t));
    best = unzip<1, N>(tables.states + at * sizeof(std::int64_t));
  }
  STREW_INLINE void take(const RowTables& tables, const std::byte* x, std::uint32_t step) {
    const Words<N> key = keys_of<N>(x, tables.rule);
    low = key > best ? splat<N>(static_cast<std::int32_t>(~step)) : low;
    best = IntegerExtreme<true>{}(best, key);
  }
  STREW_INLINE void write(const RowTables& tables, std::int64_t at) const {
    std::byte* ranks = tables.states + at * sizeof(std::int64_t);
    write_at(ranks, zip<0, N>(low, best, Each{}));
    write_at(ranks + sizeof(Words<N>), zip<N / 2, N>(low, best, Each{}));
  }
};

// Takes the tile's columns, from `column` on, of the run of rows from `first` up to `end`.
template <class Reducer, bool InSequence, class Row>
STREW_INLINE void fold_tile(const Row tile, const RowTables& tables, std::int64_t slot,
                            std::int64_t column, const ListedRows& data, std::int64_t first,
                            std::int64_t end, std::int64_t ahead) {
  constexpr int kVectors = Row::kBytes / Row::kVector;
  const auto at = [&](int v) {
    return slot * data.width + column + tile.offset(v) / std::int64_t{sizeof(float)};
  };
  const std::byte* columns = data.first + column * sizeof(float);
  Reducer reducers[kVectors];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) reducers[v].read(tables, at(v));
  const auto take = [&](const std::byte* row, std::uint32_t entry) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v)
      reducers[v].take(tables, row + tile.offset(v), tables.first_step + entry);
  };
  for_each_row<InSequence>(tile, columns, data, first, end, ahead, take);
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) reducers[v].write(tables, at(v));
}

template <class Reducer, int N, int MostVectors, bool InSequence>
[[gnu::noinline]] void fold_runs(const RowTables tables, const Runs runs, const ListedRows data) {
  const std::int64_t ahead = rows_ahead(data.width * sizeof(float));
  for (std::int64_t slot = 0; slot < runs.count; ++slot) {
    const std::int64_t first = start_of(runs, slot, data.count);
    const std::int64_t end = start_of(runs, slot + 1, data.count);
    for_each_wide_tile<float, N, MostVectors>(
        data.width, [&](auto tile, std::int64_t offset) __attribute__((always_inline)) {
          fold_tile<Reducer, InSequence>(tile, tables, slot, offset / sizeof(float), data, first,
                                         end, ahead);
        });
  }
}

template <template <int> class Reducer, int N = kLanes<float>>
void fold(const RowTables& tables, const Runs& runs, const ListedRows& data) {
  if constexpr (N > kLookupLanes) {
    if (data.width < N) return fold<Reducer, N / 2>(tables, runs, data);
  }
  constexpr int kMost = N < kLanes<float> ? 2 : Reducer<N>::kMostVectors;
  const bool has_one_tile = data.width <= std::int64_t{kMost} * N;
  if (has_one_tile && are_in_sequence(data, data.width * sizeof(float)))
    return fold_runs<Reducer<N>, N, kMost, true>(tables, runs, data);
  fold_runs<Reducer<N>, N, kMost, false>(tables, runs, data);
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels::float_rows
