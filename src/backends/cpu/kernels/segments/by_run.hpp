#pragma once

#include <type_traits>

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Where a slot's run begins among `count` terms.
STREW_INLINE std::int64_t start_of(const Runs& runs, std::int64_t slot, std::int64_t count) {
  return lesser(greater<std::int64_t>(runs.offsets[slot] - runs.first, 0), count);
}

/// `TermFolds::by_run`. Lanes hold different columns or different runs, so no arithmetic is
/// reordered, except that of integers.
template <class State, class Combine>
class ByRun {
 public:
  static void run(std::byte* states, const Runs& runs, const ListedRows& terms) {
    if (terms.width == 1) return scalars(states, runs, terms.first, terms.count);
    for_each_tile<State>(terms.width, [&](auto tile, std::int64_t offset) {
      ListedRows part = terms;
      part.first += offset;
      rows(tile, states + offset, runs, part);
    });
  }

 private:
  static constexpr std::int64_t kSize = sizeof(State);
  static constexpr int kWide = kLanes<State>;
  static constexpr int kGroup = 8;

  template <class Row>
  [[gnu::noinline]] static void rows(const Row tile, std::byte* state, const Runs runs,
                                     const ListedRows terms) {
    const std::int64_t unit = terms.width * kSize;
    const std::int64_t ahead = rows_ahead(unit);
    std::int64_t i = start_of(runs, 0, terms.count);
    for (std::int64_t slot = 0; slot < runs.count; ++slot, state += unit) {
      const std::int64_t end = start_of(runs, slot + 1, terms.count);
      typename Row::Registers lanes;
      tile.read(lanes, state);
      for (; i < end; ++i) {
        if (terms.is_cold) tile.prefetch(terms.first + terms.rows[i + ahead] * terms.unit);
        tile.template take<Combine>(lanes, terms.first + terms.rows[i] * terms.unit);
      }
      tile.write(state, lanes);
    }
  }

  static void fold_run(std::byte* state, const std::byte* terms, std::int64_t i, std::int64_t end) {
    auto running = read_as<State>(state);
    if constexpr (std::is_integral_v<State>) {
      if (end - i >= 2 * kWide) {
        auto lanes = splat<kWide>(std::is_same_v<Combine, Add> ? State{} : running);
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
  // stays as it is.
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
    const std::byte* later = terms + starts[kGroup] * kSize;
    for (std::int64_t step = 0; step < steps; ++step, terms += kSize) {
      prefetch_sequence(later + step * kGroup * kSize);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const auto next = make_lanes<State, kN>(
            [&](int lane) { return read_as<State>(terms + starts[v * kN + lane] * kSize); });
        lanes[v] = left[v] > 0 ? Combine{}(lanes[v], next) : lanes[v];
        left[v] -= 1;
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) write_at(states + kSize * v * kN, lanes[v]);
  }

  [[gnu::noinline]] static void scalars(std::byte* states, const Runs runs, const std::byte* terms,
                                        std::int64_t count) {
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
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
