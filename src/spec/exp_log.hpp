#pragma once

#include <cstdint>
#include <type_traits>

#include "base/portable.hpp"

// The exponential and the logarithm in IEEE addition, multiplication and division alone, so that
// they give the same bits on every machine. Both are within one unit in the last place of a double.

namespace strew {

inline constexpr double kLog2E = 0x1.71547652b82fep0;
// ln 2 in two parts. The first has 32 bits, so its product with any exponent is exact.
inline constexpr double kLn2High = 0x1.62e42feep-1;
inline constexpr double kLn2Low = 0x1.a39ef35793c76p-33;

/// `V` is a double or a compiler vector of them.
template <class V>
STREW_INLINE V exponential(V x) {
  using Bits = std::conditional_t<std::is_floating_point_v<V>, std::int64_t, decltype(x < x)>;
  // A sum with this is rounded to a whole number, which its lowest bits then hold.
  constexpr double kRounder = 0x1.8p52;
  const auto power_of_two = [](V rounded) {
    return bits_as<V>(((bits_as<Bits>(rounded) + 1023) & 0x7FF) << 52);
  };
  // Underflow is slow on many processors, and masked scores are common, so those skip it.
  const auto vanishes = x < -746.0;
  x = vanishes ? V{} : x;
  x = x > 710.0 ? V{} + 710.0 : x;

  // x = k ln 2 + r, with |r| at most ln 2 / 2.
  const V k = x * kLog2E + kRounder - kRounder;
  const V high = x - k * kLn2High;
  const V low = k * kLn2Low;
  const V r = high - low;
  const V r2 = r * r;
  const V r4 = r2 * r2;
  // The Taylor series of (exp(r) - 1 - r) / r^2, in three parts that do not wait for each other.
  const V first = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  const V second = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  const V third =
      (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  const V series = first + r4 * (second + r4 * third);
  const V reduced = 1.0 + (high + (r2 * series - low));

  // 2^k may be no double, but its two halves are.
  const V half = k * 0.5 + kRounder;
  const V rest = k - (half - kRounder) + kRounder;
  return vanishes ? V{} : reduced * power_of_two(half) * power_of_two(rest);
}

STREW_INLINE double logarithm(double x) {
  if (x == 0) return -__builtin_huge_val();
  if (!(x > 0)) return __builtin_nan("");
  if (x == __builtin_huge_val()) return x;

  // x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  constexpr std::int64_t kUnit = std::int64_t{1} << 52;
  const bool subnormal = x < 0x1p-1022;
  const auto bits = bits_as<std::int64_t>(subnormal ? x * 0x1p54 : x);
  const std::int64_t exponent = (bits - bits_as<std::int64_t>(0x1.6a09e667f3bcdp-1)) >> 52;
  const double f = bits_as<double>(bits - exponent * kUnit) - 1;
  const auto k = static_cast<double>(exponent - (subnormal ? 54 : 0));

  // log(1 + f) = 2 atanh(s) = 2s + s * series, and 2s = f - f^2/2 + s f^2/2. The exact f goes last.
  const double s = f / (2 + f);
  double series = 0;
  for (int odd = 23; odd > 1; odd -= 2) series = (series + 2.0 / odd) * (s * s);
  const double half_square = 0.5 * f * f;
  return k * kLn2High + (f - (half_square - (s * (half_square + series) + k * kLn2Low)));
}

}  // namespace strew
