#pragma once

#include <cstddef>
#include <cstdint>

#include "core/formats.hpp"
#include "core/index_rules.hpp"

namespace strew {

struct Nest;
struct Problem;

/// A complex number is NaN if either part is. Integers and opaque bytes never are.
STREW_INLINE bool is_nan_at(const std::byte* element, DType dtype) {
  switch (dtype) {
    case DType::float8_e4m3fn:
      return (read_as<std::uint8_t>(element) & 0x7FU) == 0x7FU;
    case DType::float8_e5m2:
      return (read_as<std::uint8_t>(element) & 0x7FU) > 0x7CU;
    case DType::float16:
      return (read_as<std::uint16_t>(element) & 0x7FFFU) > 0x7C00U;
    case DType::bfloat16:
      return (read_as<std::uint16_t>(element) & 0x7FFFU) > 0x7F80U;
    case DType::float32:
      return is_nan(read_as<float>(element));
    case DType::float64:
      return is_nan(read_as<double>(element));
    case DType::complex64:
      return is_nan(read_as<float>(element)) || is_nan(read_as<float>(element + sizeof(float)));
    case DType::complex128:
      return is_nan(read_as<double>(element)) || is_nan(read_as<double>(element + sizeof(double)));
    default:
      return false;
  }
}

/// Finds the updates that take no part although their index lands: a NaN under `Nan::skip`, and a
/// message whose source is skipped. A back end treats them as it does a skipped index.
struct UpdateFilter {
  enum class Test : std::uint8_t { none, not_nan, source_lands };

  Test test = Test::none;
  /// What is tested for position 0 of the nest, an update or a source index, and the bytes to the
  /// next.
  const std::byte* first = nullptr;
  std::int64_t stride = 0;
  DType element = DType::float32;
  AxisRule source_rule{};

  [[nodiscard]] STREW_INLINE bool keeps(std::int64_t position) const {
    if (test == Test::none) return true;
    const std::byte* tested = first + position * stride;
    if (test == Test::not_nan) return !is_nan_at(tested, element);
    return place(read_index(tested, source_rule.dtype), 0, source_rule).fate == Fate::inside;
  }
};

/// The filter for the problem's present addresses.
UpdateFilter update_filter(const Problem& problem, const Nest& nest);

}  // namespace strew
