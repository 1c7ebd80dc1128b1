#pragma once

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"
#include "spec/exp_log.hpp"

// `exponential` of dense arrays, in place and rounded to their type.
//
// Floats need only a third of its digits. A shorter series rounds to the same float unless it lies
// within its own error of a tie. `quick_powers` returns false, with nothing written, where one
// does, or where a result would be subnormal, infinite or NaN.

namespace strew::cpu::STREW_ISA::segment_kernels {

inline constexpr int kPowersAtOnce = kVectorBytes == 64 ? 64 : 4 * kLanes<double>;

// The power of a float is 0 below the first, and normal between the others.
inline constexpr float kLeastNonzero = -104;
inline constexpr float kLeastNormal = -87;
inline constexpr float kMostFinite = 88;

/// A double is within a relative 2^Exponent of a tie between floats only if its bits plus
/// `kFromTie` have none of `kFarBits`. Its lowest 29 bits are those that are rounded away.
template <int Exponent>
struct NearTie {
  static constexpr std::uint64_t kError = std::uint64_t{1} << (53 + Exponent);
  static constexpr std::uint64_t kFromTie = kError - (std::uint64_t{1} << 28U);
  static constexpr std::uint64_t kFarBits = (std::uint64_t{1} << 29U) - 2 * kError;
};

template <class Float>
[[gnu::noinline]] void exact_powers(std::byte* values, std::int64_t count) {
  constexpr int kN = kLanes<double>;
  std::int64_t i = 0;
  for (; i + kN <= count; i += kN) {
    std::byte* at = values + i * sizeof(Float);
    store<double, Float, kN>(at, exponential(load_doubles<Float, kN>(at)));
  }
  for (; i < count; ++i) {
    std::byte* at = values + i * sizeof(Float);
    store<double, Float, 1>(at, exponential(load_doubles<Float, 1>(at)));
  }
}

#ifdef __AVX512F__

// x = k ln 2 + r, where k is in sixteenths, and two registers hold 2 to the power of each fraction.
// One step is taken for all the vectors before the next, since each waits long for the last.
template <int Vectors>
STREW_INLINE void rough_exponentials(__m512d (&x)[Vectors]) {
  static constexpr double kRoots[16] = {
      0x1.0000000000000p0, 0x1.0b5586cf9890fp0, 0x1.172b83c7d517bp0, 0x1.2387a6e756238p0,
      0x1.306fe0a31b715p0, 0x1.3dea64c123422p0, 0x1.4bfdad5362a27p0, 0x1.5ab07dd485429p0,
      0x1.6a09e667f3bcdp0, 0x1.7a11473eb0187p0, 0x1.8ace5422aa0dbp0, 0x1.9c49182a3f090p0,
      0x1.ae89f995ad3adp0, 0x1.c199bdd85529cp0, 0x1.d5818dcfba487p0, 0x1.ea4afa2a490dap0};
  // A sum with this is rounded to sixteenths, which its lowest bits then hold.
  constexpr double kRounder = 0x1.8p48;
  __m512d scales[Vectors];
  __m512d series[Vectors];
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) {
    const __m512d rounded = x[v] * kLog2E + kRounder;
    const __m512d k = rounded - kRounder;
    const __m512d root = _mm512_permutex2var_pd(read_as<__m512d>(kRoots), bits_as<__m512i>(rounded),
                                                read_as<__m512d>(kRoots + 8));
    x[v] -= k * (kLn2High + kLn2Low);
    scales[v] = _mm512_maskz_scalef_pd(0xFF, root, k);
    series[v] = _mm512_set1_pd(1.0 / 120);
  }
  constexpr double kFactors[] = {1.0 / 24, 1.0 / 6, 1.0 / 2, 1, 1};
#pragma GCC unroll 5
  for (const double factor : kFactors) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) series[v] = series[v] * x[v] + factor;
  }
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) x[v] = series[v] * scales[v];
}

STREW_INLINE bool quick_powers(std::byte* values) {
  using Tie = NearTie<-42>;
  constexpr int kPairs = kPowersAtOnce / kLanes<float>;
  __m512d doubles[2 * kPairs];
  __mmask16 is_kept[kPairs];
  __mmask16 is_usual = 0xFFFF;
#pragma GCC unroll 4
  for (int pair = 0; pair < kPairs; ++pair) {
    const std::byte* floats = values + pair * sizeof(__m512);
    const auto x = read_as<__m512>(floats);
    is_kept[pair] = _mm512_cmp_ps_mask(x, _mm512_set1_ps(kLeastNonzero), _CMP_NLT_UQ);
    // An argument that vanishes is taken as 0, since underflow is slow on many processors.
    const __m512 kept = _mm512_maskz_mov_ps(is_kept[pair], x);
    is_usual = _mm512_mask_cmp_ps_mask(is_usual, _mm512_abs_ps(kept), _mm512_set1_ps(-kLeastNormal),
                                       _CMP_LE_OQ);
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half)
      doubles[2 * pair + half] =
          load_doubles<float, 8>(reinterpret_cast<const std::byte*>(&kept) + half * sizeof(__m256));
  }
  rough_exponentials(doubles);
#pragma GCC unroll 4
  for (int pair = 0; pair < kPairs; ++pair) {
    const auto low = bits_as<Lanes<std::uint32_t, 16>>(
        unzip<0, 16>(reinterpret_cast<const std::byte*>(doubles + 2 * pair)));
    is_usual = _mm512_mask_test_epi32_mask(
        is_usual, bits_as<__m512i>(low + static_cast<std::uint32_t>(Tie::kFromTie)),
        _mm512_set1_epi32(Tie::kFarBits));
  }
  if (is_usual != 0xFFFF) return false;
#pragma GCC unroll 4
  for (int pair = 0; pair < kPairs; ++pair) {
    const __m256 first = _mm512_maskz_cvtpd_ps(0xFF, doubles[2 * pair]);
    const __m256 second = _mm512_maskz_cvtpd_ps(0xFF, doubles[2 * pair + 1]);
    write_at(values + pair * sizeof(__m512),
             _mm512_maskz_insertf32x8(is_kept[pair], _mm512_castps256_ps512(first), second, 1));
  }
  return true;
}

#else

STREW_INLINE bool quick_powers(std::byte* values) {
  constexpr int kN = kLanes<double>;
  constexpr int kVectors = kPowersAtOnce / kN;
  constexpr int kFloats = kLanes<float>;
  constexpr double kRounder = 0x1.8p52;
  using Floats = Lanes<float, kFloats>;
  using Flags = Lanes<std::int32_t, kFloats>;
  using Tie = NearTie<-34>;

  float given[kVectors * kN];
  Flags is_kept[kVectors / 2];
  Flags is_usual = ~Flags{};
#pragma GCC unroll 4
  for (int v = 0; v < kVectors / 2; ++v) {
    const auto x = read_as<Floats>(values + v * sizeof(Floats));
    is_kept[v] = x >= kLeastNormal;
    is_usual &= (is_kept[v] & (x <= kMostFinite)) | (x < kLeastNonzero);
    write_at(given + v * kFloats, bits_as<Flags>(x) & is_kept[v]);
  }
  Failures<kN> failures = bits_as<Failures<kN>>(is_usual) != -1;
  float powers[kVectors * kN];
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    const auto x = load_doubles<float, kN>(reinterpret_cast<const std::byte*>(given + v * kN));
    const auto rounded = x * kLog2E + kRounder;
    const auto r = x - (rounded - kRounder) * (kLn2High + kLn2Low);
    const auto r2 = r * r;
    // The polynomial through exp at the eight Chebyshev nodes within ln 2 / 2 of 0.
    const auto low = (0x1.ffffffffa705ap-1 + r * 0x1.fffffffff61f0p-1) +
                     r2 * (0x1.0000005c94a1bp-1 + r * 0x1.5555557e74dbbp-3);
    const auto high = (0x1.5554648e46f45p-5 + r * 0x1.1110a61b28253p-7) +
                      r2 * (0x1.6da762a7058f1p-10 + r * 0x1.a17dff16305b9p-13);
    const auto bits =
        bits_as<Words<kN>>(low + r2 * r2 * high) + (bits_as<Words<kN>>(rounded) << 52U);
    failures = opaque<kN>(failures | (((bits + Tie::kFromTie) & Tie::kFarBits) == 0));
    store<double, float, kN>(reinterpret_cast<std::byte*>(powers + v * kN),
                             bits_as<Doubles<kN>>(bits));
  }
  if (any<kN>(failures)) return false;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    using Half = Lanes<std::int32_t, kN>;
    write_at(values + v * sizeof(Half),
             read_as<Half>(powers + v * kN) &
                 read_as<Half>(reinterpret_cast<const std::byte*>(is_kept) + v * sizeof(Half)));
  }
  return true;
}

#endif

/// Takes `kPowersAtOnce` values.
template <class Float>
STREW_INLINE void raise_group(std::byte* values) {
  if (sizeof(Float) == 8 || !quick_powers(values)) exact_powers<Float>(values, kPowersAtOnce);
}

/// Takes any number.
template <class Float>
[[gnu::noinline]] void raise_all(std::byte* values, std::int64_t count) {
  if (sizeof(Float) == 8) return exact_powers<Float>(values, count);
  for (; count >= kPowersAtOnce; count -= kPowersAtOnce, values += kPowersAtOnce * sizeof(Float))
    raise_group<Float>(values);
  if (count < kPowersAtOnce / 4) return exact_powers<Float>(values, count);
  std::byte padded[kPowersAtOnce * sizeof(Float)] = {};
  __builtin_memcpy(padded, values, count * sizeof(Float));
  raise_all<Float>(padded, kPowersAtOnce);
  __builtin_memcpy(values, padded, count * sizeof(Float));
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
