#pragma once

#include <cstdint>

#include "base/formats.hpp"

// The GPU's own 16-bit conversions. Like the portable ones they round to nearest even and keep
// subnormals, in one instruction where those take ten.
//
// Results go through a 32-bit register. Asked to store the low byte of a 16-bit one that a
// conversion wrote, ptxas 13.0 stores its value as a number instead.

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
namespace strew {

template <>
STREW_INLINE float convert<float, Half>(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

template <>
STREW_INLINE Half convert<Half, float>(float value) {
  std::uint32_t pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(value));
  return {static_cast<std::uint16_t>(pair)};
}

template <>
STREW_INLINE BFloat16 convert<BFloat16, float>(float value) {
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(0.0F), "f"(value));
  return {static_cast<std::uint16_t>(pair)};
}

}  // namespace strew
#endif
