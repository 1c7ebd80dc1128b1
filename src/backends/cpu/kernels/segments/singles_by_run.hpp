#pragma once

#include <limits>
#include <type_traits>
#include <utility>

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/chains.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Where a slot's run begins among `count` terms.
STREW_INLINE std::int64_t start_of(const Runs& runs, std::int64_t slot, std::int64_t count) {
  return lesser(greater<std::int64_t>(runs.offsets[slot] - runs.first, 0), count);
}

/// For data that needs no map to become terms.
struct AsItIs {
  template <class V>
  STREW_INLINE V operator()(V data) const {
    return data;
  }
};

/// Prefetches what follows a group of runs, two lines at a time, while the group is folded.
class NextGroup {
 public:
  static constexpr std::int64_t kBytesAsked = 2 * kLineBytes;

  // A long group comes faster as two stretches. A very long one would leave the cache before its
  // turn, and the processor follows its runs by itself.
  STREW_INLINE NextGroup(const std::byte* end, std::int64_t bytes)
      : later_(end),
        second_(bytes > kBytesAhead ? bytes / 2 : kLineBytes),
        stride_(bytes > 32 * kBytesAhead ? 0
                : bytes > kBytesAhead    ? kLineBytes
                                         : kBytesAsked) {}

  STREW_INLINE void ask() {
    prefetch_sequence(later_);
    prefetch_sequence(later_ + second_);
    later_ += stride_;
  }

 private:
  const std::byte* later_;
  std::int64_t second_;
  std::int64_t stride_;
};

/// Folds runs of consecutive single elements, which `Map` turns into terms of the same size, or
/// which are `Stored` as narrower floats. Lanes hold different runs, so no arithmetic is reordered,
/// except that of integers.
template <class State, class Combine, class Map, class Stored = State>
class SinglesByRun {
  static_assert(std::is_integral_v<State> || std::is_same_v<Map, AsItIs>, "Chains takes no map");

 public:
  [[gnu::noinline]] static void run(std::byte* states, const Runs runs, const ListedRows& given,
                                    const Map map) {
    // Integers may be reordered, which is faster still along a long run.
    constexpr std::int64_t kMostAbreast = std::is_integral_v<State> ? 16 * kWide : INT32_MAX / 2;
    const std::byte* data = given.first;
    const std::int64_t count = given.count;
    Chains<State, Combine, Stored> chains;
    const auto fold_rest = [&](std::int64_t slot, std::int64_t i, std::int64_t end, NextGroup& next)
                               __attribute__((always_inline)) {
                                 std::byte* state = states + slot * sizeof(State);
                                 if constexpr (!std::is_integral_v<State>) {
                                   if (end - i >= kShortestChain)
                                     return chains.add(state, data + i * kSize, end - i);
                                 }
                                 fold_run(state, data, i, end, map, next);
                               };
    std::int64_t slot = 0;
    for (; slot + kGroup <= runs.count; slot += kGroup) {
      std::int64_t starts[kGroup + 1];
      std::int64_t longest = 0;
      starts[0] = start_of(runs, slot, count);
#pragma GCC unroll 16
      for (int j = 0; j < kGroup; ++j) {
        starts[j + 1] = start_of(runs, slot + j + 1, count);
        longest = greater(longest, starts[j + 1] - starts[j]);
      }
      // A run far longer than the others ends alone, and no lane may read past the data.
      std::int64_t steps =
          lesser(longest, (starts[kGroup] - starts[0]) / (kGroup / 2) + 4) + kPiece - 1;
      steps = steps > kMostAbreast ? 0 : lesser(steps, count - starts[kGroup - 1]) & -kPiece;
      NextGroup next(data + starts[kGroup] * kSize, (starts[kGroup] - starts[0]) * kSize);
      fold_abreast(states + slot * sizeof(State), data, starts, steps, map, next);
      for (int j = 0; steps < longest && j < kGroup; ++j) {
        if (starts[j] + steps < starts[j + 1])
          fold_rest(slot + j, starts[j] + steps, starts[j + 1], next);
      }
    }
    for (; slot < runs.count; ++slot) {
      const std::int64_t start = start_of(runs, slot, count);
      NextGroup next(data + start * kSize, 0);
      fold_rest(slot, start, start_of(runs, slot + 1, count), next);
    }
    if constexpr (!std::is_integral_v<State>) chains.finish();
  }

 private:
  static constexpr std::int64_t kSize = sizeof(Stored);
  // The processor overlaps shorter ones by itself.
  static constexpr std::int64_t kShortestChain = 64;
  static constexpr int kWide = kLanes<Stored>;
  static constexpr int kGroup = kWide > 8 ? kWide : 8;
  static constexpr int kN = kWide;
  // The elements in 16 bytes, within which shuffles are cheap.
  static constexpr int kPiece = 16 / kSize;
  static constexpr Stored kIdentity = std::is_same_v<Combine, Mul> ? Stored{1}
                                      : std::is_same_v<Combine, Add>
                                          ? -Stored{}
                                          : std::numeric_limits<Stored>::lowest();
  using Vector = Lanes<Stored, kN>;
  using States = Lanes<State, kLanes<State>>;

  static void fold_run(std::byte* state, const std::byte* data, std::int64_t i, std::int64_t end,
                       const Map map, NextGroup& given) {
    auto running = read_as<State>(state);
    if constexpr (std::is_integral_v<State>) {
      if (end - i >= 2 * kWide) {
        const auto terms_at = [&](std::int64_t at) __attribute__((always_inline)) {
          return map(read_as<Lanes<State, kWide>>(data + at * kSize));
        };
        auto lanes = splat<kWide>(kIdentity);
        constexpr std::int64_t kTurn = NextGroup::kBytesAsked / kSize;
        NextGroup next = given;
        for (; i + kTurn <= end; i += kTurn) {
          next.ask();
#pragma GCC unroll 8
          for (std::int64_t j = 0; j < kTurn; j += kWide) lanes = Combine{}(lanes, terms_at(i + j));
        }
        next.ask();
        given = next;
        for (; i + kWide <= end; i += kWide) lanes = Combine{}(lanes, terms_at(i));
        if constexpr (!std::is_same_v<Combine, Add>) {
          lanes = Combine{}(lanes, terms_at(end - kWide));  // a maximum may take a term twice
          i = end;
        }
#pragma GCC unroll 16
        for (int lane = 0; lane < kWide; ++lane) running = Combine{}(running, State{lanes[lane]});
      }
    }
    for (; i < end; ++i)
      running = Combine{}(running, State{map(read_as<Stored>(data + i * kSize))});
    write_at(state, running);
  }

  // One piece of every `kPiece`th run, side by side.
  template <int N = kN>
  STREW_INLINE static Lanes<Stored, N> pieces(const std::byte* data, const std::int64_t* starts) {
    if constexpr (N == kPiece) {
      return read_as<Lanes<Stored, N>>(data + *starts * kSize);
    } else {
      return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
        return __builtin_shufflevector(pieces<N / 2>(data, starts),
                                       pieces<N / 2>(data, starts + N / 2), I...);
      }(std::make_integer_sequence<int, N>{});
    }
  }

  // Within each piece, takes `Unit` elements of `a` and of `b` in turn: `a` gets those of their
  // first halves, and `b` the rest.
  template <int Unit, int... I>
  STREW_INLINE static void interleave(Vector& a, Vector& b,
                                      std::integer_sequence<int, I...> /*lanes*/) {
    const Vector first = __builtin_shufflevector(
        a, b,
        (I / kPiece * kPiece + I % kPiece / Unit / 2 * Unit + I % Unit + I / Unit % 2 * kN)...);
    b = __builtin_shufflevector(a, b,
                                (I / kPiece * kPiece + I % kPiece / Unit / 2 * Unit + I % Unit +
                                 I / Unit % 2 * kN + kPiece / 2)...);
    a = first;
  }

  // `columns[k]` gets element k of each of `kN` runs.
  STREW_INLINE static void read_columns(Vector (&columns)[kPiece], const std::byte* data,
                                        const std::int64_t* starts) {
    constexpr std::make_integer_sequence<int, kN> kEach;
    Vector a = pieces(data, starts);
    Vector b = pieces(data, starts + 1);
    interleave<1>(a, b, kEach);
    if constexpr (kPiece == 2) {
      columns[0] = a;
      columns[1] = b;
    } else {
      Vector c = pieces(data, starts + 2);
      Vector d = pieces(data, starts + 3);
      interleave<1>(c, d, kEach);
      interleave<2>(a, c, kEach);
      interleave<2>(b, d, kEach);
      columns[0] = a;
      columns[1] = c;
      columns[2] = b;
      columns[3] = d;
    }
  }

  STREW_INLINE static void take(States* lanes, Vector terms) {
    if constexpr (std::is_same_v<State, Stored>) {
      *lanes = Combine{}(*lanes, terms);
    } else {
      [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
        const Lanes<Stored, kN / 2> halves[] = {
            __builtin_shufflevector(terms, terms, I...),
            __builtin_shufflevector(terms, terms, (I + kN / 2)...)};
        lanes[0] = Combine{}(
            lanes[0], load_doubles<Stored, kN / 2>(reinterpret_cast<const std::byte*>(&halves[0])));
        lanes[1] = Combine{}(
            lanes[1], load_doubles<Stored, kN / 2>(reinterpret_cast<const std::byte*>(&halves[1])));
      }(std::make_integer_sequence<int, kN / 2>{});
    }
  }

  // One run is a chain in which each term waits for the last, and whose end no processor can
  // predict. So a group of runs goes abreast, one in each lane, and a lane past the end of its run
  // takes the identity.
  STREW_INLINE static void fold_abreast(std::byte* states, const std::byte* data,
                                        const std::int64_t (&starts)[kGroup + 1],
                                        std::int64_t steps, const Map& map, NextGroup& next) {
    constexpr int kVectors = kGroup / kN;
    // The vectors of states for one of terms.
    constexpr int kParts = sizeof(State) / kSize;
    using Length = std::conditional_t<kSize == 4, std::int32_t, std::int64_t>;
    States lanes[kVectors * kParts];
    Lanes<Length, kN> lengths[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors * kParts; ++v)
      lanes[v] = read_as<States>(states + v * sizeof(States));
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      lengths[v] = make_lanes<Length, kN>([&](int lane) {
        const int run = v * kN + lane;
        return static_cast<Length>(lesser(starts[run + 1] - starts[run], steps));
      });
    }
    Lanes<Length, kN> taken{};
    for (std::int64_t step = 0; step < steps; step += kPiece, taken += kPiece) {
      next.ask();
      if (kGroup > 8) next.ask();
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        Vector columns[kPiece];
        read_columns(columns, data + step * kSize, starts + v * kN);
        const auto left = lengths[v] - taken;
#pragma GCC unroll 4
        for (int k = 0; k < kPiece; ++k)
          take(lanes + v * kParts, left > k ? map(columns[k]) : splat<kN>(kIdentity));
      }
    }
    // Even the identity would change a signalling NaN that no term reaches.
#pragma GCC unroll 4
    for (int v = 0; v < kVectors * kParts; ++v) {
      std::byte* state = states + v * sizeof(States);
      if constexpr (kParts == 1) {
        write_at(state, lengths[v] > 0 ? lanes[v] : read_as<States>(state));
      } else {
        using Starts = Lanes<std::int64_t, kLanes<State>>;
        const std::int64_t* first = starts + v * kLanes<State>;
        write_at(state, read_as<Starts>(first + 1) > read_as<Starts>(first)
                            ? lanes[v]
                            : read_as<States>(state));
      }
    }
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
