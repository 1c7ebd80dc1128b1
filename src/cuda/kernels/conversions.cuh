#pragma once

#include "core/formats.hpp"

// The GPU's own 16-bit conversions. Like the portable ones they round to nearest even and keep
// subnormals, in one instruction where those take ten.

#ifdef __CUDA_ARCH__
namespace strew {

template <>
STREW_INLINE float convert<float, Half>(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

template <>
STREW_INLINE Half convert<Half, float>(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

#if __CUDA_ARCH__ >= 800
template <>
STREW_INLINE BFloat16 convert<BFloat16, float>(float value) {
  BFloat16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}
#endif

}  // namespace strew
#endif
