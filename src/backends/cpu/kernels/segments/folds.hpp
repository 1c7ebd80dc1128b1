#pragma once

#include <limits>
#include <type_traits>

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/kernels/segments/kernels.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

template <class T>
STREW_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
STREW_INLINE T greater(T a, T b) {
  return b > a ? b : a;
}

/// The `TermFolds` of one type and op. Lanes hold different columns or different runs, so no
/// arithmetic is reordered, except that of integers.
template <class State, class Combine>
class FoldTerms {
 public:
  static constexpr TermFolds kernels() {
    return {{stream<std::int32_t>, stream<std::int64_t>}, by_slot, by_run};
  }

 private:
  static constexpr std::int64_t kSize = sizeof(State);
  static constexpr int kWide = kLanes<State>;
  static constexpr int kGroup = 8;
  // Far enough for memory, and near enough to stay in the first-level cache.
  static constexpr std::int64_t kNearBytes = 2048;

  STREW_INLINE static State identity() {
    if constexpr (std::is_same_v<Combine, Add>) return -State{};
    if constexpr (std::is_same_v<Combine, Mul>) return 1;
    return std::numeric_limits<State>::lowest();
  }

  STREW_INLINE static void update(std::byte* state, const std::byte* term) {
    write_at(state, Combine{}(read_as<State>(state), read_as<State>(term)));
  }

  // A group's ids are all read before its first store, so that no load waits on a guess.
  template <class Index>
  static std::int64_t stream(std::byte* states, std::int64_t slots, const std::byte* ids,
                             const ListedRows& given, const Upcoming upcoming) {
    const std::byte* terms = given.first;
    const std::int64_t count = given.count;
    const auto slot_at = [ids](std::int64_t i) {
      return load<std::uint64_t, Index, 1>(ids + i * sizeof(Index));
    };
    const auto end = static_cast<std::uint64_t>(slots);
    const auto take_group = [&](std::int64_t i) __attribute__((always_inline)) {
      std::uint64_t at[kGroup];
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) {
        at[j] = slot_at(i + j);
        if (at[j] >= end) [[unlikely]]
          return false;
      }
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) update(states + at[j] * kSize, terms + (i + j) * kSize);
      return true;
    };
    std::int64_t i = 0;
    for (; i + kGroup <= count && take_group(i); i += kGroup) {
      __builtin_prefetch(ids + i * sizeof(Index) + kNearBytes);
      __builtin_prefetch(upcoming.first + i * upcoming.stride);
    }
    for (; i < count; ++i) {
      const std::uint64_t slot = slot_at(i);
      if (slot >= end) break;
      update(states + slot * kSize, terms + i * kSize);
    }
    return i;
  }

  template <bool Cold>
  [[gnu::noinline]] static void scalars_by_slot(std::byte* states, const std::uint32_t* slots,
                                                const ListedRows terms) {
    constexpr int kAtOnce = 4;
    for (std::int64_t i = 0; Cold && i < kListPadding / 2; ++i)
      __builtin_prefetch(states + slots[i] * kSize);
    std::int64_t i = 0;
    for (; i + kAtOnce <= terms.count; i += kAtOnce) {
      std::int64_t at[kAtOnce];
      State next[kAtOnce];
#pragma GCC unroll 4
      for (int j = 0; j < kAtOnce; ++j) {
        if (Cold) __builtin_prefetch(states + slots[i + j + kListPadding / 2] * kSize);
        at[j] = slots[i + j];
        next[j] = read_as<State>(terms.first + terms.rows[i + j] * kSize);
      }
#pragma GCC unroll 4
      for (int j = 0; j < kAtOnce; ++j)
        write_at(states + at[j] * kSize,
                 Combine{}(read_as<State>(states + at[j] * kSize), next[j]));
    }
    for (; i < terms.count; ++i)
      update(states + slots[i] * kSize, terms.first + terms.rows[i] * kSize);
  }

  // Some columns of a row, in `Vectors` registers of `N`. The last ones move back to end with the
  // columns, and then repeat the work of those before them.
  template <int N, int Vectors>
  struct Tile {
    std::int64_t last;

    [[nodiscard]] STREW_INLINE std::int64_t offset(int v) const {
      if (v == 0 || v < Vectors - 2) return kSize * v * N;
      return v == Vectors - 1 ? last : lesser(kSize * v * N, last);
    }
    STREW_INLINE void read(Lanes<State, N> (&lanes)[Vectors], const std::byte* row) const {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) lanes[v] = read_as<Lanes<State, N>>(row + offset(v));
    }
    STREW_INLINE void take(Lanes<State, N> (&lanes)[Vectors], const std::byte* row) const {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v)
        lanes[v] = Combine{}(lanes[v], read_as<Lanes<State, N>>(row + offset(v)));
    }
    STREW_INLINE void write(std::byte* row, const Lanes<State, N> (&lanes)[Vectors]) const {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) write_at(row + offset(v), lanes[v]);
    }
    STREW_INLINE void prefetch(const std::byte* row) const {
#pragma GCC unroll 8
      for (std::int64_t at = 0; at < kSize * N * Vectors; at += kLineBytes)
        prefetch_line(row + (at == 0 ? 0 : lesser(at, last)));
      if (kSize * N * Vectors > 16) prefetch_line(row + last + kSize * N - 1);
    }
  };

  // Calls `visit(tile, byte offset)` until the tiles have covered a row of two or more columns.
  template <int N = kWide, class Visit>
  STREW_INLINE static void for_each_tile(std::int64_t width, Visit visit) {
    if constexpr (N > 2) {
      if (width < N) return for_each_tile<N / 2>(width, visit);
    }
    for (std::int64_t done = 0, columns = 0; done < width; done += columns) {
      const std::int64_t rest = width - done;
      columns = rest <= 8 * N ? rest : rest < 9 * N ? 4 * N : 8 * N;
      const std::int64_t last = (columns - N) * kSize;
      if (columns == N) {
        visit(Tile<N, 1>{0}, done * kSize);
      } else if (columns <= 2 * N) {
        visit(Tile<N, 2>{last}, done * kSize);
      } else if constexpr (N == kWide) {
        if (columns <= 4 * N) {
          visit(Tile<N, 4>{last}, done * kSize);
        } else if (columns <= 6 * N) {
          visit(Tile<N, 6>{last}, done * kSize);
        } else {
          visit(Tile<N, 8>{last}, done * kSize);
        }
      }
    }
  }

  STREW_INLINE static std::int64_t rows_ahead(const ListedRows& terms) {
    return lesser(kListPadding, 2 + 2 * kNearBytes / (terms.width * kSize + kLineBytes));
  }

  template <int N, int Vectors>
  [[gnu::noinline]] static void rows_by_slot(const Tile<N, Vectors> tile, std::byte* states,
                                             const std::uint32_t* slots, const ListedRows terms,
                                             bool states_are_cold) {
    const std::int64_t unit = terms.width * kSize;
    const std::int64_t ahead = rows_ahead(terms);
    for (std::int64_t i = 0; i < terms.count; ++i) {
      if (states_are_cold) tile.prefetch(states + slots[i + ahead] * unit);
      if (terms.is_cold) tile.prefetch(terms.first + terms.rows[i + ahead] * terms.unit);
      std::byte* state = states + slots[i] * unit;
      Lanes<State, N> lanes[Vectors];
      tile.read(lanes, state);
      tile.take(lanes, terms.first + terms.rows[i] * terms.unit);
      tile.write(state, lanes);
    }
  }

  static void by_slot(std::byte* states, const std::uint32_t* slots, const ListedRows& terms,
                      bool states_are_cold) {
    if (terms.width == 1)
      return (states_are_cold ? scalars_by_slot<true> : scalars_by_slot<false>)(states, slots,
                                                                                terms);
    for_each_tile(terms.width, [&](auto tile, std::int64_t offset) {
      ListedRows part = terms;
      part.first += offset;
      rows_by_slot(tile, states + offset, slots, part, states_are_cold);
    });
  }

  STREW_INLINE static std::int64_t start_of(const Runs& runs, std::int64_t slot,
                                            std::int64_t count) {
    return lesser(greater<std::int64_t>(runs.offsets[slot] - runs.first, 0), count);
  }

  template <int N, int Vectors>
  [[gnu::noinline]] static void rows_by_run(const Tile<N, Vectors> tile, std::byte* state,
                                            const Runs runs, const ListedRows terms) {
    const std::int64_t unit = terms.width * kSize;
    const std::int64_t ahead = rows_ahead(terms);
    std::int64_t i = start_of(runs, 0, terms.count);
    for (std::int64_t slot = 0; slot < runs.count; ++slot, state += unit) {
      const std::int64_t end = start_of(runs, slot + 1, terms.count);
      Lanes<State, N> lanes[Vectors];
      tile.read(lanes, state);
      for (; i < end; ++i) {
        if (terms.is_cold) tile.prefetch(terms.first + terms.rows[i + ahead] * terms.unit);
        tile.take(lanes, terms.first + terms.rows[i] * terms.unit);
      }
      tile.write(state, lanes);
    }
  }

  static void fold_run(std::byte* state, const std::byte* terms, std::int64_t i, std::int64_t end) {
    auto running = read_as<State>(state);
    if constexpr (std::is_integral_v<State>) {
      if (end - i >= 2 * kWide) {
        auto lanes = splat<kWide>(identity());
        for (; i + kWide <= end; i += kWide)
          lanes = Combine{}(lanes, read_as<Lanes<State, kWide>>(terms + i * kSize));
        for (int lane = 0; lane < kWide; ++lane) running = Combine{}(running, State{lanes[lane]});
      }
    }
    for (; i < end; ++i) running = Combine{}(running, read_as<State>(terms + i * kSize));
    write_at(state, running);
  }

  // One run is a chain in which each term waits for the last, and whose end no processor can
  // predict. So a group of runs goes abreast, one in each lane, and a lane past the end of its run
  // takes the identity.
  STREW_INLINE static void fold_abreast(std::byte* states, const std::byte* terms,
                                        const std::int64_t (&starts)[kGroup + 1],
                                        std::int64_t steps) {
    constexpr int kN = kWide < kGroup ? kWide : kGroup;
    constexpr int kVectors = kGroup / kN;
    using Length = std::conditional_t<kSize == 4, std::int32_t, std::int64_t>;
    Lanes<State, kN> lanes[kVectors];
    Lanes<Length, kN> left[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      lanes[v] = read_as<Lanes<State, kN>>(states + kSize * v * kN);
      left[v] = make_lanes<Length, kN>([&](int lane) {
        const int run = v * kN + lane;
        return static_cast<Length>(lesser(starts[run + 1] - starts[run], steps));
      });
    }
    const std::byte* later = terms + starts[kGroup] * kSize + kNearBytes;
    for (std::int64_t step = 0; step < steps; ++step, terms += kSize) {
      __builtin_prefetch(later + step * kGroup * kSize);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const auto next = make_lanes<State, kN>(
            [&](int lane) { return read_as<State>(terms + starts[v * kN + lane] * kSize); });
        lanes[v] = Combine{}(lanes[v], left[v] > 0 ? next : splat<kN>(identity()));
        left[v] -= 1;
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) write_at(states + kSize * v * kN, lanes[v]);
  }

  [[gnu::noinline]] static void scalars_by_run(std::byte* states, const Runs runs,
                                               const std::byte* terms, std::int64_t count) {
    // Integers may be reordered, which is faster still along a long run.
    constexpr std::int64_t kMostAbreast = std::is_integral_v<State> ? 16 * kWide : INT32_MAX;
    std::int64_t slot = 0;
    for (; slot + kGroup <= runs.count; slot += kGroup) {
      std::int64_t starts[kGroup + 1];
      std::int64_t longest = 0;
      starts[0] = start_of(runs, slot, count);
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) {
        starts[j + 1] = start_of(runs, slot + j + 1, count);
        longest = greater(longest, starts[j + 1] - starts[j]);
      }
      // A run far longer than the others ends alone, and no lane may read past the terms.
      std::int64_t steps = lesser(longest, (starts[kGroup] - starts[0]) / 4 + 4);
      steps = steps > kMostAbreast ? 0 : lesser(steps, count - starts[kGroup - 1]);
      fold_abreast(states + slot * kSize, terms, starts, steps);
      for (int j = 0; steps < longest && j < kGroup; ++j) {
        if (starts[j] + steps < starts[j + 1])
          fold_run(states + (slot + j) * kSize, terms, starts[j] + steps, starts[j + 1]);
      }
    }
    for (; slot < runs.count; ++slot) {
      fold_run(states + slot * kSize, terms, start_of(runs, slot, count),
               start_of(runs, slot + 1, count));
    }
  }

  static void by_run(std::byte* states, const Runs& runs, const ListedRows& terms) {
    if (terms.width == 1) return scalars_by_run(states, runs, terms.first, terms.count);
    for_each_tile(terms.width, [&](auto tile, std::int64_t offset) {
      ListedRows part = terms;
      part.first += offset;
      rows_by_run(tile, states + offset, runs, part);
    });
  }
};

inline TermFolds term_folds(Op op, DType state) {
  if (op == Op::max) {
    return state == DType::int32 ? FoldTerms<std::int32_t, IntegerExtreme<true>>::kernels()
                                 : FoldTerms<std::int64_t, IntegerExtreme<true>>::kernels();
  }
  if (op == Op::mul) {
    return state == DType::float32 ? FoldTerms<float, Mul>::kernels()
                                   : FoldTerms<double, Mul>::kernels();
  }
  if (state == DType::int32) return FoldTerms<std::uint32_t, Add>::kernels();
  if (state == DType::int64) return FoldTerms<std::uint64_t, Add>::kernels();
  return state == DType::float32 ? FoldTerms<float, Add>::kernels()
                                 : FoldTerms<double, Add>::kernels();
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
