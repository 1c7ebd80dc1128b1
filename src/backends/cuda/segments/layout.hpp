#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "backends/cuda/kernels/segments/launchers.hpp"
#include "spec/problem.hpp"

namespace strew::cuda {

/// Sees a scatter's tensors as matrices that share their columns, with a row for each step or for
/// each segment. It refers to the problem, and its matrices hold the present addresses.
class SegmentLayout {
 public:
  /// Nothing unless each step has one id, which picks a whole row of the table, the steps are
  /// evenly spaced, and both they and the segments can be numbered in 32 bits.
  static std::optional<SegmentLayout> of(const Problem& problem);

  [[nodiscard]] std::int64_t steps() const { return problem_.count_of(step_axes_); }
  [[nodiscard]] std::int64_t segments() const { return problem_.components[0].rule.extent; }
  [[nodiscard]] std::int64_t width() const { return problem_.count_of(column_axes_); }
  [[nodiscard]] const Axes& column_axes() const { return column_axes_; }
  [[nodiscard]] RowIndex ids() const;

  /// For a tensor with the axes of the values. Where those have a row index, its first axis may
  /// run over the sources instead of the steps.
  [[nodiscard]] Matrix by_step(const View& view) const;
  /// For one with the axes of the table.
  [[nodiscard]] Matrix by_segment(const View& view) const;

  /// As `merge_columns`.
  [[nodiscard]] Columns share_columns(std::initializer_list<Matrix*> matrices) const;

 private:
  explicit SegmentLayout(const Problem& problem) : problem_(problem) {}

  [[nodiscard]] std::optional<std::int64_t> step_stride(const View& view) const;

  const Problem& problem_;
  // Axes of the values.
  Axes step_axes_;
  Axes column_axes_;
};

/// Its columns run over `axes`, and must still go through `merge_columns`.
Matrix matrix_of(const View& view, std::int64_t row_stride, const Axes& axes);

/// Rewrites the column strides of matrices whose rows have `shape` for as few axes as serve all.
Columns merge_columns(Dims shape, std::initializer_list<Matrix*> matrices);

/// The tensors of a gate that lie at the sources and at the targets. A missing one is the other's
/// first row, repeated.
struct GateEnds {
  explicit GateEnds(const Gate& gate);

  View at_sources;
  View at_targets;
};

/// Its columns run over `axes`.
GateMatrices gate_matrices(const Gate& gate, const Axes& axes);

}  // namespace strew::cuda
