#include "spec/exact_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "base/portable.hpp"

namespace strew {
namespace {

__extension__ using UInt128 = unsigned __int128;

// `digits * 2^exponent`, with 63 digits of which the last also stands for all that were cut off.
struct Truncated {
  std::uint64_t digits;
  int exponent;
};

// Long division of a number whose last word is not zero, for as long as the digits matter.
Truncated divide(std::span<const std::uint64_t> words, std::uint64_t divisor) {
  UInt128 quotient = 0;
  UInt128 remainder = 0;
  auto left = static_cast<int>(words.size());
  while (quotient >> 64U == 0) {
    --left;
    remainder = remainder << 64U | (left >= 0 ? words[left] : 0);
    const UInt128 digit = remainder / divisor;
    quotient = quotient << 64U | digit;
    remainder -= digit * divisor;
  }
  const int cut = 1 + std::bit_width(static_cast<std::uint64_t>(quotient >> 64U));
  const bool inexact =
      remainder != 0 || quotient >> cut << cut != quotient ||
      std::ranges::any_of(words.first(std::max(left, 0)), [](auto word) { return word != 0; });
  return {static_cast<std::uint64_t>(quotient >> cut) | (inexact ? 1U : 0U), 64 * left + cut};
}

struct Format {
  int digits;
  // Of the least subnormal.
  int least_exponent;
};

Format format_of(DType type) {
  if (type == DType::float16) return {11, -24};
  if (type == DType::bfloat16) return {8, -133};
  if (type == DType::float32 || type == DType::complex64) return {24, -149};
  return {53, -1074};
}

double round_to_even(Truncated number, Format format) {
  const int cut = std::max(63 - format.digits, format.least_exponent - number.exponent);
  if (cut > 63) return 0;
  const std::uint64_t odd = number.digits >> cut & 1U;
  const std::uint64_t below_half = (std::uint64_t{1} << (cut - 1)) - 1;
  const std::uint64_t kept = (number.digits + below_half + odd) >> cut;
  const int exponent = number.exponent + cut;
  // MinGW's ldexp would overflow as the mode of the x87 says.
  if (static_cast<int>(std::bit_width(kept)) + exponent > 1024) return HUGE_VAL;
  return std::ldexp(static_cast<double>(kept), exponent);
}

}  // namespace

template <class Real>
void ExactSum<Real>::add(double term) {
  if (term == 0 || !std::isfinite(term)) {
    special_ += term;
    return;
  }
  special_ += 0.0;

  constexpr std::uint64_t kLeadingOne = std::uint64_t{1} << 52U;
  const auto bits = bits_as<std::uint64_t>(term);
  const auto biased = static_cast<int>(bits >> 52U & 0x7FFU);
  std::uint64_t digits = bits % kLeadingOne + (biased > 0 ? kLeadingOne : 0);
  int place = std::max(biased, 1) - 1075 - kLeastExponent;
  if (place < 0) {
    digits >>= -place;  // only zeros
    place = 0;
  }
  Int128 carry = (term < 0 ? -Int128{digits} : Int128{digits}) << place % 64;
  for (int word = place / 64; carry != 0 && word < kWords; ++word) {
    carry += words_[word];
    words_[word] = static_cast<std::uint64_t>(carry);
    carry >>= 64;
  }
}

template <class Real>
void ExactSum<Real>::add(const ExactSum& other) {
  special_ += other.special_;
  UInt128 carry = 0;
  for (int word = 0; word < kWords; ++word) {
    carry += UInt128{words_[word]} + other.words_[word];
    words_[word] = static_cast<std::uint64_t>(carry);
    carry >>= 64U;
  }
}

template <class Real>
double ExactSum<Real>::rounded(DType type, std::int64_t count) const {
  if (!std::isfinite(special_)) return special_;
  const bool negative = words_.back() >> 63U != 0;
  auto magnitude = words_;
  if (negative) {
    bool carry = true;
    for (std::uint64_t& word : magnitude) {
      word = ~word + (carry ? 1 : 0);
      carry = carry && word == 0;
    }
  }
  std::size_t used = kWords;
  while (used > 0 && magnitude[used - 1] == 0) --used;
  if (used == 0) return special_;

  Truncated quotient = divide({magnitude.data(), used}, static_cast<std::uint64_t>(count));
  quotient.exponent += kLeastExponent;
  const double result = round_to_even(quotient, format_of(type));
  return negative ? -result : result;
}

template class ExactSum<float>;
template class ExactSum<double>;

}  // namespace strew
