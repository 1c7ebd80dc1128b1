#pragma once

#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"

// The element formats that C++ lacks, and exact conversions between formats. The 16-bit float
// conversions have no branches, so `Float` and `Bits` may be scalars or compiler vectors of float
// and uint32.

namespace strew {

/// The bits of `DType::time64`'s NaT.
inline constexpr std::uint64_t kNotATime = std::uint64_t{1} << 63U;

struct Half {
  std::uint16_t bits;
};

struct BFloat16 {
  std::uint16_t bits;
};

template <class Real>
struct Complex {
  using Part = Real;
  Real real;
  Real imag;
};

/// The widest element that is only ever copied.
struct Bytes16 {
  std::uint64_t low;
  std::uint64_t high;
};

template <class T>
inline constexpr bool kIs16BitFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;

/// The type in which arithmetic on a `T` is done. One float32 operation, then a rounding, gives the
/// correctly rounded 16-bit result.
template <class T>
using Computed = std::conditional_t<kIs16BitFloat<T>, float, T>;

template <class Float>
STREW_INLINE bool is_nan(Float value) {
  return value != value;
}

template <class Float, class Bits>
STREW_INLINE Float half_to_float(Bits half) {
  const Bits magnitude = (half & 0x7FFFU) << 13U;
  const Bits normal = magnitude + (112U << 23U);
  // Lends a subnormal the implicit 1 of the smallest normal number, then subtracts it.
  const Bits subnormal = bits_as<Bits>(bits_as<Float>(magnitude + (113U << 23U)) - 0x1p-14F);
  Bits result = magnitude < (1U << 23U) ? subnormal : normal;
  result = magnitude >= (31U << 23U) ? magnitude | 0x7F800000U : result;
  return bits_as<Float>(result | (half & 0x8000U) << 16U);
}

template <class Bits, class Float>
STREW_INLINE Bits float_to_half(Float value) {
  const Bits bits = bits_as<Bits>(value);
  const Bits magnitude = bits & 0x7FFFFFFFU;
  const Bits normal = (magnitude - (112U << 23U) + 0xFFFU + (magnitude >> 13U & 1U)) >> 13U;
  // At 0.5 a float's ulp is 2^-24, that of a subnormal half, so the addition does the rounding.
  const Bits subnormal = bits_as<Bits>(bits_as<Float>(magnitude) + 0.5F) - 0x3F000000U;
  Bits result = magnitude < (113U << 23U) ? subnormal : normal;
  result = magnitude >= (143U << 23U) ? Bits{} + 0x7C00U : result;
  result = magnitude > 0x7F800000U ? Bits{} + 0x7E00U : result;
  return result | (bits >> 16U & 0x8000U);
}

template <class Float, class Bits>
STREW_INLINE Float bfloat16_to_float(Bits bfloat) {
  return bits_as<Float>(bfloat << 16U);
}

// In integers, because the processors' own instructions flush subnormals.
template <class Bits, class Float>
STREW_INLINE Bits float_to_bfloat16(Float value) {
  const Bits bits = bits_as<Bits>(value);
  const Bits rounded = bits + 0x7FFFU + (bits >> 16U & 1U);
  return (value != value ? bits | 0x00400000U : rounded) >> 16U;
}

/// Rounds to odd, after which a rounding to 16 bits equals a single rounding of `value`.
STREW_INLINE float to_odd_float(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value) return nearest;
  const bool overshot = value > 0 ? nearest > value : nearest < value;
  return bits_as<float>((bits_as<std::uint32_t>(nearest) - (overshot ? 1U : 0U)) | 1U);
}

/// Converts one element with a single rounding to nearest even. Integers wrap.
template <class To, class From>
STREW_INLINE To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(half_to_float<float, std::uint32_t>(value.bits));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return convert<To>(bfloat16_to_float<float, std::uint32_t>(value.bits));
  } else if constexpr (kIs16BitFloat<To> && std::is_same_v<From, double>) {
    return convert<To>(to_odd_float(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return {static_cast<std::uint16_t>(float_to_half<std::uint32_t>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return {static_cast<std::uint16_t>(float_to_bfloat16<std::uint32_t>(value))};
  } else if constexpr (kIsComplex<To>) {
    return {convert<typename To::Part>(value.real), convert<typename To::Part>(value.imag)};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace strew
