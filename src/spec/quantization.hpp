#pragma once

#include <cstddef>
#include <cstdint>

#include "base/formats.hpp"
#include "spec/conversion.hpp"
#include "strew/dtype.hpp"

// Between real numbers and the one-byte *codes* of a quantised cache, on every back end. Nothing
// branches, so `Float` and `Bits` may be scalars or compiler vectors of float and uint32.

namespace strew {

inline constexpr DTypeSet kCodeTypes{DType::int8, DType::float8_e4m3fn, DType::float8_e5m2};

/// Adding it changes no number, whereas +0 would change -0.
inline constexpr float kNoZeroPoint = -0.0F;

/// In both 8-bit floats. It has no sign, since processors disagree on that of a computed NaN.
inline constexpr std::uint32_t kNanCode = 0x7F;

template <class Bits, class Float>
STREW_INLINE Bits float_to_int8(Float value) {
  Float inside = value > -128.0F ? value : Float{} - 128.0F;
  inside = inside < 127.0F ? inside : Float{} + 127.0F;
  // At 1.5 * 2^23 a float's ulp is 1, so the addition does the rounding.
  return value != value ? Bits{} : bits_as<Bits>(inside + 0x1.8p23F) & 0xFFU;
}

template <DType Code, class Bits, class Float>
STREW_INLINE Bits float_to_float8(Float value) {
  constexpr bool kIsE4 = Code == DType::float8_e4m3fn;
  constexpr std::uint32_t kDroppedBits = kIsE4 ? 20 : 21;
  constexpr std::uint32_t kLargest = kIsE4 ? 0x43E00000 : 0x47600000;  // 448 and 57344
  constexpr std::uint32_t kLeastNormal = (kIsE4 ? 121U : 113U) << 23U;
  // It is even, so it moves no tie, and it turns the float's exponent into the code's.
  constexpr std::uint32_t kRebias = -(kLeastNormal >> kDroppedBits) & 0xFFU;

  const Bits bits = bits_as<Bits>(value);
  Bits magnitude = bits & 0x7FFFFFFFU;
  magnitude = magnitude < kLargest ? magnitude : Bits{} + kLargest;
  Bits power = magnitude & 0x7F800000U;
  power = power > kLeastNormal ? power : Bits{} + kLeastNormal;
  // This float's ulp is that of the code, so the addition rounds, and leaves a count of ulps.
  const auto rounder = bits_as<Float>(power + ((kDroppedBits << 23U) + kRebias));
  const Bits code = bits_as<Bits>(bits_as<Float>(magnitude) + rounder) + (power >> kDroppedBits);
  return value != value ? Bits{} + kNanCode : (code & 0x7FU) | (bits >> 31U << 7U);
}

template <DType Code, class Float, class Bits>
STREW_INLINE Float code_to_float(Bits code) {
  if constexpr (Code == DType::int8) {
    return bits_as<Float>(code ^ 0x4B000080U) - (0x1p23F + 128.0F);
  } else if constexpr (Code == DType::float8_e5m2) {
    return half_to_float<Float>(code << 8U);
  } else {
    // As a float16, whose exponent has one more bit, the same fields are worth 2^-8 as much.
    const Bits magnitude = code & 0x7FU;
    const Bits half = magnitude == kNanCode ? Bits{} + 0x7E00U : magnitude << 7U;
    return half_to_float<Float>(half | (code & 0x80U) << 8U) * 0x1p8F;
  }
}

/// The code nearest to `real / scale + zero_point`, with ties to even. What lies beyond the finite
/// codes saturates, infinity included. NaN becomes `kNanCode`, or 0 in int8.
template <DType Code, class Bits, class Float>
STREW_INLINE Bits quantize(Float real, Float scale, Float zero_point) {
  const Float value = real / scale + zero_point;
  if constexpr (Code == DType::int8) {
    return float_to_int8<Bits>(value);
  } else {
    return float_to_float8<Code, Bits>(value);
  }
}

/// `code * scale`. Every NaN is the positive quiet one.
template <DType Code, class Float, class Bits>
STREW_INLINE Float dequantize(Bits code, Float scale) {
  const Float real = code_to_float<Code, Float>(code) * scale;
  return real != real ? bits_as<Float>(Bits{} + 0x7FC00000U) : real;
}

// The same for single elements whose types are known only at run time.

STREW_INLINE float read_float(const std::byte* address, DType dtype) {
  return real_part<float>(read_number(address, dtype), dtype);
}

STREW_INLINE void write_float(std::byte* address, DType dtype, float value) {
  write_number(address, dtype, {bits_as<std::uint64_t>(double{value}), 0}, DType::float64);
}

STREW_INLINE std::byte quantize_as(DType type, float real, float scale, float zero_point) {
  return static_cast<std::byte>(
      type == DType::int8 ? quantize<DType::int8, std::uint32_t>(real, scale, zero_point)
      : type == DType::float8_e5m2
          ? quantize<DType::float8_e5m2, std::uint32_t>(real, scale, zero_point)
          : quantize<DType::float8_e4m3fn, std::uint32_t>(real, scale, zero_point));
}

STREW_INLINE float dequantize_as(DType type, std::byte code, float scale) {
  const auto bits = static_cast<std::uint32_t>(code);
  return type == DType::int8          ? dequantize<DType::int8>(bits, scale)
         : type == DType::float8_e5m2 ? dequantize<DType::float8_e5m2>(bits, scale)
                                      : dequantize<DType::float8_e4m3fn>(bits, scale);
}

}  // namespace strew
