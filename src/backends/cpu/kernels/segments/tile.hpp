#pragma once

#include <utility>

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/kernels/segments/kernels.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

// The standard library's would be shared with code for other instruction sets.
template <class T>
STREW_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
STREW_INLINE T greater(T a, T b) {
  return b > a ? b : a;
}

/// The even or the odd ones of `2 * N` words.
template <int Odd, int N>
STREW_INLINE Lanes<std::int32_t, N> unzip(const std::byte* words) {
  using Half = Lanes<std::int32_t, N>;
  return [=]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(read_as<Half>(words), read_as<Half>(words + sizeof(Half)),
                                   (2 * I + Odd)...);
  }(std::make_integer_sequence<int, N>{});
}

/// How many listed rows of so many bytes cover the latency of memory.
STREW_INLINE std::int64_t rows_ahead(std::int64_t bytes) {
  return lesser(kListPadding, 2 + 3 * kNearBytesAhead / 2 / (bytes + kLineBytes));
}

/// Some columns of a row, in `Vectors` registers of `N`. The last ones move back to end with the
/// columns, and then repeat the work of those before them.
template <class State, int N, int Vectors>
struct Tile {
  static constexpr std::int64_t kVector = sizeof(State) * N;
  static constexpr std::int64_t kBytes = kVector * Vectors;
  using Registers = Lanes<State, N>[Vectors];

  /// The byte offset of the last vector.
  std::int64_t last = 0;

  [[nodiscard]] STREW_INLINE std::int64_t offset(int v) const {
    if (v == 0 || v < Vectors - 2) return kVector * v;
    return v == Vectors - 1 ? last : lesser(kVector * v, last);
  }
  STREW_INLINE void read(Registers& lanes, const std::byte* row) const {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) lanes[v] = read_as<Lanes<State, N>>(row + offset(v));
  }
  template <class Combine>
  STREW_INLINE void take(Registers& lanes, const std::byte* row) const {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      lanes[v] = Combine{}(lanes[v], read_as<Lanes<State, N>>(row + offset(v)));
  }
  STREW_INLINE void write(std::byte* row, const Registers& lanes) const {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) write_at(row + offset(v), lanes[v]);
  }
  STREW_INLINE void prefetch(const std::byte* row) const {
#pragma GCC unroll 8
    for (std::int64_t at = 0; at < kBytes; at += kLineBytes)
      prefetch_line(row + (at == 0 ? 0 : lesser(at, last)));
    if (kBytes > 32) prefetch_line(row + last + kVector - 1);
  }
};

/// Calls `visit(tile, byte offset)` until tiles of up to `Most` vectors have covered a row, which
/// has at least `N` columns. No two tiles overlap.
template <class State, int N, int Most, class Visit>
STREW_INLINE void for_each_wide_tile(std::int64_t width, Visit visit) {
  constexpr std::int64_t kN = N;
  for (std::int64_t done = 0, columns = 0; done < width; done += columns) {
    const std::int64_t rest = width - done;
    columns = rest <= Most * kN ? rest : rest < (Most + 1) * kN ? Most / 2 * kN : Most * kN;
    const std::int64_t offset = done * sizeof(State);
    const std::int64_t last = (columns - N) * sizeof(State);
    if (columns == N) {
      visit(Tile<State, N, 1>{}, offset);
    } else if (Most == 2 || columns <= 2 * kN) {
      visit(Tile<State, N, 2>{last}, offset);
    } else if constexpr (Most > 2) {
      if (Most == 4 || columns <= 4 * kN) {
        visit(Tile<State, N, 4>{last}, offset);
      } else if constexpr (Most > 4) {
        if (columns <= 6 * kN) {
          visit(Tile<State, N, 6>{last}, offset);
        } else {
          visit(Tile<State, N, 8>{last}, offset);
        }
      }
    }
  }
}

/// The same for a row of two or more columns, in the widest vectors that it fills.
template <class State, int N = kLanes<State>, class Visit>
STREW_INLINE void for_each_tile(std::int64_t width, Visit visit) {
  if constexpr (N > 2) {
    if (width < N) return for_each_tile<State, N / 2>(width, visit);
  }
  for_each_wide_tile<State, N, N == kLanes<State> ? 8 : 2>(width, visit);
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
