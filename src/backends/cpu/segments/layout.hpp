#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/range.hpp"
#include "spec/problem.hpp"

namespace strew::cpu::segments {

/// With less data, beginning and finishing a window costs more than its steps do.
inline constexpr std::int64_t kLeastWindowElements = 256;

/// Some columns of one window row.
struct Window {
  std::int64_t outer;
  Range columns;
};

/// Element c of row r lies at `first + r * unit + c * stride`.
struct Matrix {
  std::byte* first;
  std::int64_t unit;
  std::int64_t stride;
  DType dtype;

  [[nodiscard]] Matrix from_row(std::int64_t row) const {
    return {first + row * unit, unit, stride, dtype};
  }
  [[nodiscard]] bool is_constant() const { return unit == 0 && stride == 0; }
  [[nodiscard]] bool has_contiguous_rows(std::int64_t width) const {
    return width == 1 || stride == size_of(dtype);
  }
  [[nodiscard]] bool is_dense(std::int64_t width) const {
    return has_contiguous_rows(width) && unit == width * size_of(dtype);
  }
};

/// A tensor with one row for each step, or for each segment.
struct Operand {
  /// The problem's own pointer, which may change between runs; null for a `constant`.
  const void* const* address = nullptr;
  const void* constant = nullptr;
  DType dtype = DType::float32;
  std::int64_t unit = 0;
  std::int64_t stride = 0;
  /// By axis of `Layout::outer_shape`.
  Dims outer_strides;
};

/// One result, and what it is made of besides the data.
struct Output {
  Statistic::Kind kind = Statistic::Kind::fold;
  Reduction reduction;
  bool skips_nan = false;
  bool zeros_tie = false;
  std::int64_t ddof = 0;
  Operand out;
  /// What an element gives that nothing reaches. A fold with `include_self` also starts from it.
  Operand old;
  Operand shifts;
  Operand sums;
};

/// A problem as the reduction of rows by segment: step i sends row i of `data` to the segment that
/// id i names. The rows may be repeated over an *outer window*, with the same ids.
///
/// For float32 data [3, 1000, 8] and ids [1000] on axis 1, `outer_shape` is [3] and `width` is 8.
struct Layout {
  /// Nothing if the problem is no such reduction, or its steps or segments exceed 32 bits.
  static std::optional<Layout> of(const Problem& problem);

  [[nodiscard]] Matrix matrix(const Operand& operand, const Window& window) const;

  std::int64_t steps = 0;
  std::int64_t segments = 0;
  Dims outer_shape;
  std::int64_t outer_size = 1;
  std::int64_t width = 1;
  std::int64_t id_stride = 0;
  Operand data;
  std::vector<Output> outputs;
};

}  // namespace strew::cpu::segments
