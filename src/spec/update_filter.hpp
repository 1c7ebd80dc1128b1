#pragma once

#include <cstddef>
#include <cstdint>

#include "base/formats.hpp"
#include "spec/conversion.hpp"
#include "spec/gathered_updates.hpp"

namespace strew {

/// A complex number is NaN if either part is, and a time if it is NaT. Integers and opaque bytes
/// never are.
STREW_INLINE bool is_nan_at(const std::byte* element, DType dtype) {
  switch (dtype) {
    case DType::float8_e4m3fn:
      return (read_as<std::uint8_t>(element) & 0x7FU) == 0x7FU;
    case DType::float8_e5m2:
      return (read_as<std::uint8_t>(element) & 0x7FU) > 0x7CU;
    case DType::time64:
      return read_as<std::uint64_t>(element) == kNotATime;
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

/// What a `LoopNest`'s src row means where the updates have a row index. It is the number of an
/// *edge*, an entry of that index, unless each element is a step of its own: then its low bits are
/// the element's byte offset in the picked row.
struct EdgeNumbering {
  std::int64_t unit = 1;
  int column_bits = 0;

  [[nodiscard]] STREW_INLINE std::int64_t edge(std::int64_t src_row) const {
    return src_row * unit >> column_bits;
  }
  [[nodiscard]] STREW_INLINE std::int64_t column(std::int64_t src_row) const {
    return src_row * unit - (edge(src_row) << column_bits);
  }
};

/// Finds the updates that take no part although their index lands: a NaN under `Nan::skip`, and one
/// whose entry in the row index is skipped. A back end treats them as it does a skipped index.
struct UpdateFilter {
  /// False if no update is ever left out.
  bool is_active = false;
  bool omits_nan = false;
  DType element = DType::float32;
  /// By src row, or else by entry of `row_index`.
  StridedArray values = {};

  // Those of `GatheredUpdates`.
  RowIndex row_index = {};
  StridedArray scales = {};
  EdgeNumbering edges = {};

  [[nodiscard]] STREW_INLINE bool keeps(std::int64_t src_row) const {
    if (row_index.entries.first == nullptr)
      return !omits_nan || !is_nan_at(values[src_row], element);
    const std::int64_t edge = edges.edge(src_row);
    const Placement source = row_index[edge];
    if (source.outcome != IndexOutcome::inside || !omits_nan)
      return source.outcome == IndexOutcome::inside;
    const std::byte* value = values[source.coordinate] + edges.column(src_row);
    if (scales.first == nullptr) return !is_nan_at(value, element);
    // The product in float64 is NaN just where that in any narrower type is.
    return !is_nan(bits_as<double>(read_number(value, element).real) *
                   bits_as<double>(read_number(scales[edge], element).real));
  }
};

}  // namespace strew
