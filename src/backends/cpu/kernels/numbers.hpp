#pragma once

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/lanes.hpp"

// The index kernels compute in unsigned numbers, which wrap, and read a sign bit as "out of
// range": it is set in `start | (last - start)` just when the start is below 0 or above `last`.

namespace strew::cpu::STREW_ISA {

using Number = std::uint64_t;
constexpr int kNumbers = kLanes<Number>;
using Numbers = Lanes<Number, kNumbers>;
constexpr Number kSignBit = Number{1} << 63U;

STREW_INLINE Number from_end(Number index, Number wrap) { return index + (-(index >> 63U) & wrap); }

/// 1 if the stream skips this start, which is out of range, and else 0.
STREW_INLINE Number skips(const Stream& stream, Number start) {
  return stream.skips >> (start >> 63U) & 1U;
}

STREW_INLINE Numbers first_lanes(Ramp ramp) {
  Numbers lanes{};
  for (int i = 0; i < kNumbers; ++i) lanes[i] = ramp.first + static_cast<Number>(ramp.stride) * i;
  return lanes;
}

STREW_INLINE bool any_sign(Numbers lanes) {
#if defined(__AVX512F__)
  return _mm512_movepi64_mask(bits_as<__m512i>(lanes)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_pd(bits_as<__m256d>(lanes)) != 0;
#else
  return ((lanes[0] | lanes[1]) & kSignBit) != 0;
#endif
}

}  // namespace strew::cpu::STREW_ISA
