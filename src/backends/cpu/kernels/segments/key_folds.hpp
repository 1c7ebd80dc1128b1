#pragma once

#include "backends/cpu/kernels/segments/maps.hpp"

// The `Combine`s of `BySlot` that take floats as they lie, and work out their keys on the way.

namespace strew::cpu::STREW_ISA::segment_kernels {

template <class Bits>
struct GreatestKey {
  typename Keys<Bits>::Of key_of;

  STREW_INLINE static GreatestKey of(const SlotTable& table) { return {{table.rule}}; }

  template <class V>
  STREW_INLINE V operator()(V best, V elements) const {
    return IntegerExtreme<true>{}(best, key_of(elements));
  }
};

template <int N>
STREW_INLINE Lanes<std::int64_t, N> in_high_halves(Lanes<std::int32_t, N> words) {
  // The compiler would widen two lanes one by one.
  if constexpr (N == 2) {
    return bits_as<Lanes<std::int64_t, N>>(
        __builtin_shufflevector(Lanes<std::int32_t, N>{}, words, 0, 2, 1, 3));
  } else {
    return convert_lanes<std::int64_t, std::int32_t, N>(words) << 32;
  }
}

/// See `SegmentKernels::rank`. The steps ascend, so only a greater key has a greater rank.
struct GreatestRank {
  Keys<std::uint32_t>::Of key_of;
  std::uint32_t step;

  STREW_INLINE static GreatestRank of(const SlotTable& table) {
    return {{table.rule}, table.first_step};
  }

  template <class Ranks, class Elements>
  STREW_INLINE Ranks operator()(Ranks best, Elements elements) const {
    constexpr int kBytes = sizeof(Ranks);
    constexpr int kN = kLanes<std::int64_t, kBytes>;
    const Ranks key = in_high_halves<kN>(key_of(elements));
    // The compiler would give one lane a branch, which no processor can predict.
    if constexpr (kN == 1) return best ^ ((best ^ (key | ~step)) & -std::int64_t{key > best});
    return key > best ? key | std::int64_t{~step} : best;
  }

  /// Writes the ranks of `N` single elements, of consecutive steps.
  template <int N>
  STREW_INLINE void write_terms(std::byte* to, const std::byte* from, std::int64_t first) const {
    const auto steps = make_lanes<std::uint32_t, N>([](int lane) { return lane; }) +
                       static_cast<std::uint32_t>(first);
    write_ranks<N>(to, key_of(read_as<Lanes<std::int32_t, N>>(from)),
                   bits_as<Lanes<std::int32_t, N>>(steps), true);
  }
};

}  // namespace strew::cpu::STREW_ISA::segment_kernels
