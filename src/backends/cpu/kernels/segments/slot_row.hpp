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
  static constexpr bool kIsNarrow = kIsFixed && Width <= 8;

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
    if (kIsFixed && !kIsNarrow && column == 0) prefetch(0);
    // Such a row of states often lies in two lines.
    if (AsksStates && kIsNarrow && state_bytes() > 16 && kLineBytes % state_bytes() != 0)
      __builtin_prefetch(later_states);
    if (!kIsNarrow || column < width()) prefetch(width() - 1);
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

/// Whether rows of this width have loops of their own, which take half the instructions. Float32
/// data has the most, since it is the commonest.
template <class State, class Combine, class Stored>
consteval bool has_own_loops(int width) {
  if (width == 1) return !kMaps<Combine>;
  if (kIs16BitFloat<Stored> || std::is_same_v<Combine, Mul> || std::is_unsigned_v<State>)
    return false;
  if (kMaps<Combine> && sizeof(State) == 8) return sizeof(Stored) == 4 && width <= 4;
  if (std::is_same_v<State, float>) return true;
  const bool reads_float32 = kMaps<Combine> || std::is_same_v<Stored, float>;
  return width <= (reads_float32 ? 8 : 4) || width == 8;
}

/// Calls `visit(row)`.
template <class State, class Stored, int Width = 1, class Combine, class Visit>
STREW_INLINE auto with_slot_row(const Combine& combine, std::int64_t width, Visit visit) {
  if constexpr (Width > kLineBytes / sizeof(float)) {
    return visit(SlotRow<State, Combine, Stored, kOtherWidth>{combine, width});
  } else {
    if constexpr (has_own_loops<State, Combine, Stored>(Width)) {
      if (width == Width) return visit(SlotRow<State, Combine, Stored, Width>{combine});
    }
    return with_slot_row<State, Stored, Width + 1>(combine, width, visit);
  }
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
