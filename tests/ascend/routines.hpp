// Stand-ins on the CPU for the library routines that the compiler's 910B output calls. They do what
// the routines' names say; the vendor's own were not to be had.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

namespace strew::npu {

/// MLIR's descriptor of a `memref` of rank 1.
template <class T>
struct Vector {
  T* allocation;
  T* data;
  std::int64_t offset;
  std::int64_t size;
  std::int64_t stride;
};

/// The element of a mask, which is packed.
struct Bit {
  std::uint8_t eight;
};

struct BFloat16 {
  _Float16 bits;  // of this type so that it is passed in the same register

  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rounded = value != value ? 0x7FC00000 : wide + 0x7FFF + (wide >> 16 & 1);
    bits = std::bit_cast<_Float16>(static_cast<std::uint16_t>(rounded >> 16));
  }
  explicit operator float() const {
    return std::bit_cast<float>(std::uint32_t{std::bit_cast<std::uint16_t>(bits)} << 16);
  }
};

template <class T>
T at(T scalar, std::int64_t /*i*/) {
  return scalar;
}

template <class T>
auto at(Vector<T>* vector, std::int64_t i) {
  const std::int64_t place = vector->offset + (i * vector->stride);
  if constexpr (std::is_same_v<T, Bit>) {
    return (vector->data[place / 8].eight >> place % 8 & 1) != 0;
  } else {
    return vector->data[place];
  }
}

/// Reads all before it writes, since a result may take the place of an operand of another width.
template <class T>
void map(Vector<T>* result, auto function, auto... operands) {
  std::vector<decltype(at(result, 0))> values;
  values.reserve(result->size);
  for (std::int64_t i = 0; i < result->size; ++i) {
    values.emplace_back(function(at(operands, i)...));
  }
  for (std::int64_t i = 0; i < result->size; ++i) {
    const std::int64_t place = result->offset + (i * result->stride);
    if constexpr (std::is_same_v<T, Bit>) {
      std::uint8_t& eight = result->data[place / 8].eight;
      eight = (eight & ~(1 << place % 8)) | int{values[i]} << place % 8;
    } else {
      result->data[place] = values[i];
    }
  }
}

// What follows the result is scratch, padding, or a rounding to nearest or of whole numbers.
void copy(auto from, auto* to, auto... /*rest*/) { map(to, std::identity{}, from); }
void vadd(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::plus{}, a, b); }
void vsub(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::minus{}, a, b); }
void vmul(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::multiplies{}, a, b); }
void vdiv(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::divides{}, a, b); }
void vand(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::bit_and{}, a, b); }
void vor(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::bit_or{}, a, b); }
void vmax(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::ranges::max, a, b); }
void vmin(auto a, auto b, auto* to, auto... /*rest*/) { map(to, std::ranges::min, a, b); }
void vnot(auto a, auto* to, auto... /*rest*/) { map(to, std::logical_not{}, a); }
void vcmp_eq(auto a, auto b, auto* to) { map(to, std::equal_to{}, a, b); }
void vcmp_ne(auto a, auto b, auto* to) { map(to, std::not_equal_to{}, a, b); }

void vshr(auto a, auto b, auto* to) {
  map(to, [](auto value, auto count) { return value >> count; }, a, b);
}

void vsel(auto mask, auto a, auto b, auto* to, auto... /*rest*/) {
  map(
      to, [](bool is_first, auto first, auto second) { return is_first ? first : second; }, mask, a,
      b);
}

template <class T>
void arange(Vector<T>* to, std::int64_t first, std::int64_t step) {
  for (std::int64_t i = 0; i < to->size; ++i) {
    to->data[to->offset + (i * to->stride)] = static_cast<T>(first + (i * step));
  }
}

}  // namespace strew::npu
