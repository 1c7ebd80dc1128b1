#pragma once

#include <type_traits>

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA::segment_kernels {

inline constexpr int kOtherWidth = 0;

/// Whether `Combine` works out each term from the data as it goes.
template <class Combine>
inline constexpr bool kMaps = !std::is_empty_v<Combine>;

/// Folds a row of terms, `Stored` in the states' type or the next narrower float, into a row of
/// states in memory. With `kMaps`, `Stored` is the bits of the data instead. No two stores overlap,
/// since the next step may load the same row at once.
template <class State, class Combine, class Stored, int Width>
struct SlotRow {
  static constexpr bool kIsSingle = Width == 1;
  static constexpr bool kIsFixed = Width != kOtherWidth;

  [[no_unique_address]] Combine combine;
  std::int64_t given_width = Width;

  [[nodiscard]] STREW_INLINE std::int64_t width() const { return kIsFixed ? Width : given_width; }
  [[nodiscard]] STREW_INLINE std::int64_t state_bytes() const { return width() * sizeof(State); }

  /// For the terms of one step, if they depend on its number.
  [[nodiscard]] STREW_INLINE SlotRow at_step(std::int64_t step) const {
    SlotRow row = *this;
    if constexpr (requires { combine.step; }) row.combine.step += static_cast<std::uint32_t>(step);
    return row;
  }

  /// Asks for a later row of states, or of terms, line by line as it goes.
  template <bool AsksStates, bool AsksTerms>
  STREW_INLINE void update(std::byte* states, const std::byte* terms, const std::byte* later_states,
                           const std::byte* later_terms) const {
    constexpr std::int64_t kLine = kLineBytes / sizeof(State);
    const auto prefetch = [&](std::int64_t column) __attribute__((always_inline)) {
      if (AsksStates) __builtin_prefetch(later_states + column * sizeof(State));
      if (AsksTerms) __builtin_prefetch(later_terms + column * sizeof(Stored));
    };
    std::int64_t column = 0;
    for (; column + kLine <= width(); column += kLine) {
      prefetch(column);
#pragma GCC unroll 4
      for (std::int64_t at = 0; at < kLine; at += kLanes<State>)
        take<kLanes<State>>(states, terms, column + at);
    }
    if (!kIsFixed || column < width()) prefetch(width() - 1);
    if (column < width()) rest<kLine / 2>(states, terms, column);
  }

 private:
  template <int N>
  STREW_INLINE void take(std::byte* states, const std::byte* terms, std::int64_t column) const {
    if constexpr (N > kLanes<State>) {
      take<N / 2>(states, terms, column);
      take<N / 2>(states, terms, column + N / 2);
    } else {
      std::byte* state = states + column * sizeof(State);
      const std::byte* term = terms + column * sizeof(Stored);
      if constexpr (std::is_same_v<State, double>) {
        write_at(state, combine(read_as<Doubles<N>>(state), load_doubles<Stored, N>(term)));
      } else if constexpr (kMaps<Combine>) {
        write_at(state, combine(read_as<Lanes<State, N>>(state), read_as<Lanes<Stored, N>>(term)));
      } else {
        write_at(state, combine(read_as<Lanes<State, N>>(state), load<State, Stored, N>(term)));
      }
    }
  }

  // Fewer than `2 * N` columns, by the bits of their number.
  template <int N>
  STREW_INLINE void rest(std::byte* states, const std::byte* terms, std::int64_t column) const {
    if ((width() & N) != 0) take<N>(states, terms, column);
    if constexpr (N > 1) rest<N / 2>(states, terms, column + (width() & N));
  }
};

/// Calls `visit(row)`. Points, vectors and colours are common enough for loops of their own.
template <class State, class Stored, class Combine, class Visit>
STREW_INLINE auto with_slot_row(const Combine& combine, std::int64_t width, Visit visit) {
  if constexpr (!kMaps<Combine>) {
    if (width == 1) return visit(SlotRow<State, Combine, Stored, 1>{combine});
  }
  if constexpr (!kIs16BitFloat<Stored> && !std::is_same_v<Combine, Mul> &&
                !std::is_unsigned_v<State> && !(kMaps<Combine> && sizeof(State) == 8)) {
    if (width == 2) return visit(SlotRow<State, Combine, Stored, 2>{combine});
    if (width == 3) return visit(SlotRow<State, Combine, Stored, 3>{combine});
    if (width == 4) return visit(SlotRow<State, Combine, Stored, 4>{combine});
    if (width == 8) return visit(SlotRow<State, Combine, Stored, 8>{combine});
  }
  return visit(SlotRow<State, Combine, Stored, kOtherWidth>{combine, width});
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
