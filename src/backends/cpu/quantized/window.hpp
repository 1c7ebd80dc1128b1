#pragma once

#include <array>
#include <cstdint>

#include "backends/cpu/kernels/quantize.hpp"
#include "backends/cpu/range.hpp"
#include "spec/problem.hpp"

namespace strew::cpu::quantized {

/// The tensors of a problem with a `Scaling`.
enum Tensor : std::uint8_t { kCodes, kReals, kScale, kZeroPoint, kTensors };

/// A number of bytes in each `Tensor`.
using Offsets = std::array<std::int64_t, kTensors>;

/// Stands for the offset of the codes of a step that is skipped.
inline constexpr std::int64_t kSkipped = INT64_MIN;

/// How far each tensor moves along an axis of the problem's values.
Offsets strides_along(const Problem& problem, int axis);

/// What one step moves: some rows, along which every tensor is evenly spaced.
class Window {
 public:
  Window(const Problem& problem, const Axes& axes, FindQuantizeKernel find_kernel);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t row_elements() const { return shape_.back(); }

  /// Moves some rows of `count` steps. Row r of step s has the number `s * rows() + r`.
  void move(const Offsets* steps, std::int64_t count, Range numbers) const;

 private:
  using Addresses = std::array<std::byte*, kTensors>;

  [[nodiscard]] Offsets offsets_of_row(std::int64_t row) const;
  /// Prefetches the codes that lie `ahead` bytes further on.
  void move_row(const Addresses& row, std::int64_t ahead) const;
  void move_through_buffers(const Addresses& row, Range columns) const;
  void fill_row(std::byte* reals) const;

  const Problem& problem_;
  bool scatters_;
  Dims shape_;
  std::array<Dims, kTensors> strides_;
  std::int64_t rows_ = 1;
  std::array<DType, kTensors> dtypes_;
  /// Whether the kernel can take a tensor's rows where they lie.
  std::array<bool, kTensors> is_direct_{};
  bool needs_buffers_ = false;
  /// Whether a tensor has a value for each element of a row, and not one for all.
  std::array<bool, kTensors> varies_{};
  QuantizeKernel kernel_;
};

}  // namespace strew::cpu::quantized
