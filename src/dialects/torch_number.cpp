#include "dialects/torch_number.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fail.hpp"
#include "base/float_mode.hpp"
#include "base/scalars.hpp"
#include "spec/index_rules.hpp"

namespace strew::dialects::torch {
namespace {

constexpr DTypeSet kFloat8{DType::float8_e4m3fn, DType::float8_e5m2};

struct Number {
  /// Absent for a float.
  std::optional<Int128> whole;
  double real;
  double imag;
};

DType part_of(DType type) {
  if (type == DType::complex64) return DType::float32;
  return type == DType::complex128 ? DType::float64 : type;
}

Int128 whole_of(const Scalar& scalar) {
  return read_index(scalar.bytes.data(),
                    scalar.dtype == DType::boolean ? DType::uint8 : scalar.dtype)
      .value;
}

Number read_number(const Scalar& scalar) {
  if (kOpaque.contains(scalar.dtype)) fail_type("a number cannot have dtype ", scalar.dtype);
  const DType part = part_of(scalar.dtype);
  if (!kFloats.contains(part)) return {whole_of(scalar), static_cast<double>(whole_of(scalar)), 0};
  const std::byte* bytes = scalar.bytes.data();
  return {std::nullopt, to_double({part, bytes}),
          part == scalar.dtype ? 0 : to_double({part, bytes + size_of(part)})};
}

template <class Value>
[[noreturn]] void refuse(Value value, DType dtype) {
  fail_value("the number ", value, " does not fit in ", dtype);
}

Scalar to_float(double value, DType dtype) {
  if (std::isfinite(value) && std::abs(value) > to_double(highest_of(dtype))) refuse(value, dtype);
  return scalar_of(dtype, value);
}

// Rounds once, to nearest even. e4m3fn has no infinity.
Scalar to_float8(double value, DType dtype) {
  const bool is_e5m2 = dtype == DType::float8_e5m2;
  const int mantissa_bits = is_e5m2 ? 2 : 3;
  const int least_exponent = is_e5m2 ? -14 : -6;
  const double highest = is_e5m2 ? 57344 : 448;
  constexpr int kSign = 0x80;
  constexpr int kNan = 0x7f;
  constexpr int kInfinity = 0x7c;

  int magnitude = kNan;
  if (is_e5m2 && std::isinf(value)) {
    magnitude = kInfinity;
  } else if (!std::isnan(value)) {
    if (std::abs(value) > highest) refuse(value, dtype);
    const int exponent = std::max(std::ilogb(value), least_exponent);
    // A normal number's leading 1, and any carry out of the mantissa, add to the exponent's field.
    // The sum rounds it to a whole number. MinGW's nearbyint would follow the mode of the x87.
    const double significand =
        (std::ldexp(std::abs(value), mantissa_bits - exponent) + 0x1p52) - 0x1p52;
    magnitude = ((exponent - least_exponent) << mantissa_bits) + static_cast<int>(significand);
  }
  const auto bits = static_cast<std::uint8_t>((std::signbit(value) ? kSign : 0) | magnitude);
  return {dtype, &bits};
}

Scalar to_integer(const Number& number, DType dtype) {
  const Int128 highest = whole_of(highest_of(dtype));
  const Int128 lowest = whole_of(lowest_of(dtype));
  Int128 whole = 0;
  if (number.whole) {
    // A negative integer wraps into an unsigned type, if its magnitude fits.
    whole = *number.whole;
    if (whole > highest || whole < (lowest == 0 ? -highest : lowest)) refuse(number.real, dtype);
  } else {
    // The fraction may pass the top of the range, but not its bottom.
    if (!(number.real >= static_cast<double>(lowest) &&
          number.real < static_cast<double>(highest + 1))) {
      refuse(number.real, dtype);
    }
    whole = static_cast<Int128>(number.real);
  }
  return {dtype, &whole};  // little-endian
}

}  // namespace

Scalar to_element(const Scalar& number, DType dtype) {
  if (number.dtype == dtype) return number;
  if (!(kNumbers | kFloat8 | DTypeSet{DType::boolean}).contains(dtype)) {
    fail_type("a number cannot be converted to ", dtype);
  }
  const DefaultFloatMode mode;
  const Number value = read_number(number);
  if (dtype == DType::boolean) return Scalar(value.real != 0 || value.imag != 0);
  const DType part = part_of(dtype);
  if (part == dtype && value.imag != 0) fail_type("a complex number does not fit in ", dtype);
  if (kIntegers.contains(dtype)) return to_integer(value, dtype);
  if (kFloat8.contains(dtype)) return to_float8(value.real, dtype);
  // An integer goes straight to float32, without a first rounding to float64.
  const bool direct = value.whole && part != DType::float64;
  Scalar element = to_float(direct ? static_cast<float>(*value.whole) : value.real, part);
  if (part != dtype) {
    const auto size = static_cast<std::size_t>(size_of(part));
    std::memcpy(&element.bytes.at(size), to_float(value.imag, part).bytes.data(), size);
    element.dtype = dtype;
  }
  return element;
}

bool is_one(const Scalar& number) {
  const Number value = read_number(number);
  return value.real == 1 && value.imag == 0;
}

}  // namespace strew::dialects::torch
