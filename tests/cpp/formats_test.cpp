#include "base/formats.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>

namespace strew {
namespace {

// From the definition of the format, with no bit tricks.
template <int FractionBits>
double value_of(std::uint16_t bits) {
  constexpr int kBias = (1 << (14 - FractionBits)) - 1;
  const int exponent = bits >> FractionBits;
  const int fraction = bits & ((1 << FractionBits) - 1);
  if (exponent == 0) return std::ldexp(fraction, 1 - kBias - FractionBits);
  return std::ldexp(fraction + (1 << FractionBits), exponent - kBias - FractionBits);
}

// Every finite value, and the floats and doubles at and beside every point where rounding turns.
template <class Format, int FractionBits>
void check_every_value() {
  constexpr std::uint16_t kInfinity = 0x7FFF >> FractionBits << FractionBits;
  for (std::uint16_t bits = 0; bits < kInfinity; ++bits) {
    const double value = value_of<FractionBits>(bits);
    const double middle = (value + value_of<FractionBits>(bits + 1)) / 2;
    const auto narrow_middle = static_cast<float>(middle);
    ASSERT_EQ(convert<double>(Format{bits}), value);
    ASSERT_EQ(convert<Format>(-value).bits, bits | 0x8000);
    ASSERT_EQ(convert<Format>(middle).bits, bits + bits % 2);
    ASSERT_EQ(convert<Format>(std::nextafter(middle, 0.0)).bits, bits);
    ASSERT_EQ(convert<Format>(std::nextafter(middle, HUGE_VAL)).bits, bits + 1);
    ASSERT_EQ(convert<Format>(std::nextafter(narrow_middle, 0.0F)).bits, bits);
    ASSERT_EQ(convert<Format>(std::nextafter(narrow_middle, HUGE_VALF)).bits, bits + 1);
  }
  EXPECT_EQ(convert<float>(Format{kInfinity}), HUGE_VALF);
  EXPECT_EQ(convert<Format>(1e300).bits, kInfinity);
  // A NaN whose payload lies wholly in the bits that are dropped.
  EXPECT_TRUE(std::isnan(convert<float>(convert<Format>(bits_as<float>(0x7F800001U)))));
}

TEST(Formats, Float16RoundsOnceToNearestEven) { check_every_value<Half, 10>(); }

TEST(Formats, BFloat16RoundsOnceToNearestEven) { check_every_value<BFloat16, 7>(); }

}  // namespace
}  // namespace strew
