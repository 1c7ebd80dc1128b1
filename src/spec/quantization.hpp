#pragma once

#include <cstddef>
#include <cstdint>

#include "base/formats.hpp"
#include "spec/conversion.hpp"
#include "strew/dtype.hpp"

// Between real numbers and the one-byte *codes* of a quantised cache, on every back end. `Float`
// and `Bits` may be scalars, or compiler vectors of floats and unsigned integers.

namespace strew {

inline constexpr DTypeSet kCodeTypes{DType::int8, DType::float8_e4m3fn, DType::float8_e5m2};

/// Adding it changes no number, whereas +0 would change -0.
inline constexpr float kNoZeroPoint = -0.0F;

/// In both 8-bit floats. It has no sign, since processors disagree on that of a computed NaN.
inline constexpr std::byte kNanCode{0x7F};

// As functions, since g++ 12 finds the one instruction only where neither operand is a constant.
template <class Bits>
STREW_INLINE Bits lesser(Bits a, Bits b) {
  return a < b ? a : b;
}

template <class Bits>
STREW_INLINE Bits greater(Bits a, Bits b) {
  return a > b ? a : b;
}

/// The integer nearest to `value`, which is no NaN, in two's complement. It stops at -128 and 128.
template <class Bits, class Float>
STREW_INLINE Bits nearest_small_integer(Float value) {
  const Bits bits = bits_as<Bits>(value);
  const Bits inside = lesser(bits & 0x7FFFFFFFU, Bits{} + 0x43000000U) | (bits & 0x80000000U);
  // At 1.5 * 2^23 a float's ulp is 1, so the addition does the rounding.
  return bits_as<Bits>(bits_as<Float>(inside) + 0x1.8p23F) - 0x4B400000U;
}

/// An 8-bit float, in terms of the bits of a float32.
template <DType Code>
struct Float8 {
  static constexpr bool kIsE4 = Code == DType::float8_e4m3fn;
  /// The bits of the mantissa that it lacks.
  static constexpr std::uint32_t kDroppedBits = kIsE4 ? 20 : 21;
  static constexpr std::uint32_t kLeastNormal = (kIsE4 ? 121U : 113U) << 23U;
  /// The codes of 448 and 57344.
  static constexpr std::uint8_t kLargestCode = kIsE4 ? 0x7E : 0x7B;
  static constexpr std::uint32_t kBias = (kLeastNormal + (kDroppedBits << 23U)) >> kDroppedBits;

  /// Adds the magnitude of `value`, which is no NaN, to the power of two whose ulp is that of the
  /// nearest codes. The addition rounds, and leaves a count of those ulps in the low byte.
  template <class Bits, class Float>
  STREW_INLINE static Bits rounded(Float value) {
    const Bits magnitude = bits_as<Bits>(value) & 0x7FFFFFFFU;
    const auto power = bits_as<Float>(greater(magnitude & 0x7F800000U, Bits{} + kLeastNormal));
    return bits_as<Bits>(bits_as<Float>(magnitude) + power * float{1U << kDroppedBits});
  }

  /// The code of such a sum, without a sign. It has yet to saturate at `kLargestCode`.
  template <class Bits>
  STREW_INLINE static Bits code_of(Bits sum) {
    return (sum >> kDroppedBits) + (sum & 0xFFU) - kBias;
  }
};

/// The float16 that holds a code's value, divided by `kHalfFactor`.
template <DType Code, class Bits>
STREW_INLINE Bits float8_to_half(Bits code) {
  if constexpr (Code == DType::float8_e5m2) {
    return code << 8;
  } else {
    // Adding 1 to the magnitude carries only for NaN, and so sets the exponent's missing bit.
    return (code + (code & 0x80) + (((code & 0x7F) + 1) & 0x80)) << 7;
  }
}

/// float8_e4m3fn's exponent is a bit shorter than float16's, so the same fields are worth more.
template <DType Code>
inline constexpr float kHalfFactor = Code == DType::float8_e4m3fn ? 0x1p8F : 1;

template <class Float>
STREW_INLINE Float quotient(Float real, Float scale, Float zero_point) {
  return real / scale + zero_point;
}

/// Every NaN is the positive quiet one.
template <class Float>
STREW_INLINE Float product(Float value_of_code, Float scale) {
  const Float real = value_of_code * scale;
  return real == real ? real : __builtin_nanf("") - Float{};
}

/// The code nearest to `real / scale + zero_point`, with ties to even. What lies beyond the finite
/// codes saturates, infinity included. NaN becomes `kNanCode`, or 0 in int8.
template <DType Code>
STREW_INLINE std::byte quantize(float real, float scale, float zero_point) {
  const float value = quotient(real, scale, zero_point);
  if (is_nan(value)) return Code == DType::int8 ? std::byte{0} : kNanCode;
  if constexpr (Code == DType::int8) {
    const auto nearest = static_cast<std::int32_t>(nearest_small_integer<std::uint32_t>(value));
    return static_cast<std::byte>(lesser(nearest, 127));
  } else {
    const std::uint32_t sign = bits_as<std::uint32_t>(value) >> 31U << 7U;
    using Format = Float8<Code>;
    const std::uint32_t code = Format::code_of(Format::template rounded<std::uint32_t>(value));
    return static_cast<std::byte>(sign | lesser<std::uint32_t>(code, Format::kLargestCode));
  }
}

/// `code * scale`.
template <DType Code>
STREW_INLINE float dequantize(std::byte code, float scale) {
  if constexpr (Code == DType::int8) {
    return product(static_cast<float>(static_cast<std::int8_t>(code)), scale);
  } else {
    const std::uint32_t half = float8_to_half<Code>(static_cast<std::uint32_t>(code));
    return product(half_to_float<float>(half) * kHalfFactor<Code>, scale);
  }
}

// The same for single elements whose types are known only at run time.

STREW_INLINE float read_float(const std::byte* address, DType dtype) {
  return real_part<float>(read_number(address, dtype), dtype);
}

STREW_INLINE void write_float(std::byte* address, DType dtype, float value) {
  write_number(address, dtype, {bits_as<std::uint64_t>(double{value}), 0}, DType::float64);
}

STREW_INLINE std::byte quantize_as(DType type, float real, float scale, float zero_point) {
  if (type == DType::int8) return quantize<DType::int8>(real, scale, zero_point);
  if (type == DType::float8_e5m2) return quantize<DType::float8_e5m2>(real, scale, zero_point);
  return quantize<DType::float8_e4m3fn>(real, scale, zero_point);
}

STREW_INLINE float dequantize_as(DType type, std::byte code, float scale) {
  if (type == DType::int8) return dequantize<DType::int8>(code, scale);
  if (type == DType::float8_e5m2) return dequantize<DType::float8_e5m2>(code, scale);
  return dequantize<DType::float8_e4m3fn>(code, scale);
}

}  // namespace strew
