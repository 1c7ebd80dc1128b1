#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/formats.hpp"
#include "base/portable.hpp"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Loads and stores of `N` elements as one compiler vector, or as a scalar when `N` is 1.

namespace strew::cpu::STREW_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int N>
struct LanesOf {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));  // NOLINT(modernize-use-using)
};

template <class T>
struct LanesOf<T, 1> {
  using Type = T;
};

template <class T, int N>
using Lanes = typename LanesOf<T, N>::Type;

/// How many `T` fill `Bytes`; 1 for the types that have no vectors.
template <class T, int Bytes = kVectorBytes>
constexpr int kLanes = std::is_arithmetic_v<T> && sizeof(T) <= 8 ? Bytes / sizeof(T) : 1;

template <class T, int Bytes>
constexpr bool kIsWord = std::is_integral_v<T> && sizeof(T) == Bytes;

template <class To, class From, int N>
STREW_INLINE Lanes<To, N> convert_lanes(Lanes<From, N> lanes) {
  if constexpr (std::is_same_v<To, From>) {
    return lanes;
  } else if constexpr (N == 1) {
    return convert<To>(lanes);
#ifdef __AVX2__
    // g++ 12 would take these apart into halves.
  } else if constexpr (std::is_same_v<From, std::uint16_t> && kIsWord<To, 4> && N == 8) {
    return bits_as<Lanes<To, N>>(_mm256_cvtepu16_epi32(bits_as<__m128i>(lanes)));
  } else if constexpr (std::is_same_v<From, std::int32_t> && kIsWord<To, 8> && N == 4) {
    return bits_as<Lanes<To, N>>(_mm256_cvtepi32_epi64(bits_as<__m128i>(lanes)));
#endif
#ifdef __AVX512F__
  } else if constexpr (std::is_same_v<From, std::uint16_t> && kIsWord<To, 4> && N == 16) {
    return bits_as<Lanes<To, N>>(_mm512_maskz_cvtepu16_epi32(0xFFFF, bits_as<__m256i>(lanes)));
  } else if constexpr (std::is_same_v<From, std::int32_t> && kIsWord<To, 8> && N == 8) {
    return bits_as<Lanes<To, N>>(_mm512_maskz_cvtepi32_epi64(0xFF, bits_as<__m256i>(lanes)));
#endif
#ifdef __aarch64__
    // g++ 12 would convert one lane at a time.
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, double> && N == 2) {
    return bits_as<Lanes<To, N>>(vcvt_f64_f32(bits_as<float32x2_t>(lanes)));
#endif
  } else {
    return __builtin_convertvector(lanes, Lanes<To, N>);
  }
}

template <class Stored, int N>
STREW_INLINE Lanes<float, N> widen(Lanes<std::uint16_t, N> bits) {
  using Float = Lanes<float, N>;
#if defined(__F16C__)
  if constexpr (std::is_same_v<Stored, Half> && N != 2) {
    if constexpr (N == 1) {
      return _cvtsh_ss(bits);
    } else if constexpr (N == 4) {
      return bits_as<Float>(_mm_cvtph_ps(_mm_cvtsi64_si128(bits_as<std::int64_t>(bits))));
    } else if constexpr (N == 8) {
      return bits_as<Float>(_mm256_cvtph_ps(bits_as<__m128i>(bits)));
    } else {
      return bits_as<Float>(_mm512_maskz_cvtph_ps(0xFFFF, bits_as<__m256i>(bits)));
    }
  }
#elif defined(__aarch64__)
  if constexpr (std::is_same_v<Stored, Half>) {
    if constexpr (N == 1) {
      return bits_as<__fp16>(bits);
    } else if constexpr (N == 2) {
      const uint32x2_t twice = vdup_n_u32(bits_as<std::uint32_t>(bits));
      return bits_as<Float>(vget_low_f32(vcvt_f32_f16(vreinterpret_f16_u32(twice))));
    } else {
      return bits_as<Float>(vcvt_f32_f16(bits_as<float16x4_t>(bits)));
    }
  }
#endif
  const auto wide = convert_lanes<std::uint32_t, std::uint16_t, N>(bits);
  return std::is_same_v<Stored, Half> ? half_to_float<Float>(wide) : bfloat16_to_float<Float>(wide);
}

template <class Stored, int N>
STREW_INLINE Lanes<std::uint16_t, N> narrow(Lanes<float, N> value) {
#if defined(__F16C__)
  if constexpr (std::is_same_v<Stored, Half> && N != 2) {
    using Bits = Lanes<std::uint16_t, N>;
    constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT;
    if constexpr (N == 1) {
      return _cvtss_sh(value, kNearest);
    } else if constexpr (N == 4) {
      return bits_as<Bits>(_mm_cvtsi128_si64(_mm_cvtps_ph(bits_as<__m128>(value), kNearest)));
    } else if constexpr (N == 8) {
      return bits_as<Bits>(_mm256_cvtps_ph(bits_as<__m256>(value), kNearest));
    } else {
      return bits_as<Bits>(_mm512_maskz_cvtps_ph(0xFFFF, bits_as<__m512>(value), kNearest));
    }
  }
#elif defined(__aarch64__)
  if constexpr (std::is_same_v<Stored, Half>) {
    using Bits = Lanes<std::uint16_t, N>;
    if constexpr (N == 1) {
      return bits_as<Bits>(static_cast<__fp16>(value));
    } else if constexpr (N == 2) {
      const auto pair = bits_as<float32x2_t>(value);
      return bits_as<Bits>(vreinterpret_u32_f16(vcvt_f16_f32(vcombine_f32(pair, pair)))[0]);
    } else {
      return bits_as<Bits>(vcvt_f16_f32(bits_as<float32x4_t>(value)));
    }
  }
#endif
  using Wide = Lanes<std::uint32_t, N>;
  return convert_lanes<std::uint16_t, std::uint32_t, N>(
      std::is_same_v<Stored, Half> ? float_to_half<Wide>(value) : float_to_bfloat16<Wide>(value));
}

/// Reads `N` elements of type `Stored` as `Value`s, which are at least as wide.
template <class Value, class Stored, int N>
STREW_INLINE Lanes<Value, N> load(const std::byte* address) {
  if constexpr (kIs16BitFloat<Stored>) {
    return convert_lanes<Value, float, N>(
        widen<Stored, N>(read_as<Lanes<std::uint16_t, N>>(address)));
  } else {
    return convert_lanes<Value, Stored, N>(read_as<Lanes<Stored, N>>(address));
  }
}

/// Rounds `N` values to `Stored`, and writes them.
template <class Value, class Stored, int N>
STREW_INLINE void store(std::byte* address, Lanes<Value, N> value) {
  if constexpr (kIs16BitFloat<Stored>) {
    static_assert(std::is_same_v<Value, float>);
    write_at(address, narrow<Stored, N>(value));
  } else {
    write_at(address, convert_lanes<Stored, Value, N>(value));
  }
}

/// `N` copies of `value`, bit for bit.
template <int N, class Value>
STREW_INLINE Lanes<Value, N> splat(Value value) {
  if constexpr (N == 1) {
    return value;
  } else {
    return value - Lanes<Value, N>{};  // -0 less +0 is -0, which a sum would lose
  }
}

}  // namespace strew::cpu::STREW_ISA
