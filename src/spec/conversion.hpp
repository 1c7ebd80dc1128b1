#pragma once

#include <cstddef>
#include <cstdint>

#include "base/formats.hpp"
#include "strew/dtype.hpp"

// Converts single numbers whose types are known only at run time, on every back end.

namespace strew {

/// Any number, without loss.
struct WideNumber {
  /// The bits of an int64 for the signed integers, of a uint64 for the unsigned ones and bool, and
  /// else of a double.
  std::uint64_t real;
  double imag;
};

template <class Stored>
STREW_INLINE std::uint64_t read_wide_part(const std::byte* address) {
  if constexpr (std::is_integral_v<Stored>) {
    return static_cast<std::uint64_t>(read_as<Stored>(address));
  } else {
    return bits_as<std::uint64_t>(convert<double>(read_as<Stored>(address)));
  }
}

STREW_INLINE WideNumber read_number(const std::byte* address, DType dtype) {
  switch (dtype) {
    case DType::boolean:
      return {read_as<std::uint8_t>(address) != 0 ? 1U : 0U, 0};
    case DType::int8:
      return {read_wide_part<std::int8_t>(address), 0};
    case DType::int16:
      return {read_wide_part<std::int16_t>(address), 0};
    case DType::int32:
      return {read_wide_part<std::int32_t>(address), 0};
    case DType::uint8:
      return {read_wide_part<std::uint8_t>(address), 0};
    case DType::uint16:
      return {read_wide_part<std::uint16_t>(address), 0};
    case DType::uint32:
      return {read_wide_part<std::uint32_t>(address), 0};
    case DType::float16:
      return {read_wide_part<Half>(address), 0};
    case DType::bfloat16:
      return {read_wide_part<BFloat16>(address), 0};
    case DType::float32:
      return {read_wide_part<float>(address), 0};
    case DType::complex64:
      return {read_wide_part<float>(address), read_as<float>(address + sizeof(float))};
    case DType::complex128:
      return read_as<WideNumber>(address);
    default:
      return {read_as<std::uint64_t>(address), 0};
  }
}

template <class Real>
STREW_INLINE Real real_part(WideNumber number, DType from) {
  using Rounded = Computed<Real>;
  if (from >= DType::float16) return convert<Real>(bits_as<double>(number.real));
  if (from >= DType::uint8) return convert<Real>(static_cast<Rounded>(number.real));
  return convert<Real>(static_cast<Rounded>(static_cast<std::int64_t>(number.real)));
}

/// Stores a number that was read as `from`, whose kind is that of `to` or an earlier one among
/// bool, integers, floats and complex numbers. Integers wrap, and floats round to nearest even. An
/// integer becomes a 16-bit float by way of float32, as in NumPy and PyTorch.
STREW_INLINE void write_number(std::byte* address, DType to, WideNumber number, DType from) {
  switch (to) {
    case DType::boolean:
    case DType::int8:
    case DType::uint8:
      return write_at(address, static_cast<std::uint8_t>(number.real));
    case DType::int16:
    case DType::uint16:
      return write_at(address, static_cast<std::uint16_t>(number.real));
    case DType::int32:
    case DType::uint32:
      return write_at(address, static_cast<std::uint32_t>(number.real));
    case DType::float16:
      return write_at(address, real_part<Half>(number, from));
    case DType::bfloat16:
      return write_at(address, real_part<BFloat16>(number, from));
    case DType::float32:
      return write_at(address, real_part<float>(number, from));
    case DType::float64:
      return write_at(address, real_part<double>(number, from));
    case DType::complex64:
      return write_at(address,
                      Complex<float>{real_part<float>(number, from), convert<float>(number.imag)});
    case DType::complex128:
      return write_at(address, Complex<double>{real_part<double>(number, from), number.imag});
    default:
      return write_at(address, number.real);
  }
}

}  // namespace strew
