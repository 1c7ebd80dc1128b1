#include "backends/cuda/segments/layout.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/cuda/pipeline/geometry.hpp"
#include "base/layout.hpp"

namespace strew::cuda {

std::optional<SegmentLayout> SegmentLayout::of(const Problem& problem) {
  if (problem.direction != Direction::scatter || problem.components.size() != 1 ||
      problem.flat_bounds || problem.scaling || problem.values.is_empty() ||
      !same_elements(problem.target, problem.out)) {
    return std::nullopt;
  }
  const Component& ids = problem.components[0];
  SegmentLayout layout(problem);
  for (const int axis : problem.steps) {
    if (problem.walks[axis] == kNoAxis) layout.step_axes_.push_back(axis);
  }
  for (int axis = 0; axis < problem.values.rank(); ++axis) {
    if (problem.walks[axis] == kNoAxis || problem.values.extent(axis) == 1) continue;
    if (ids.index.strides[axis] != 0 || problem.walks[axis] == ids.target_axis) return std::nullopt;
    layout.column_axes_.push_back(axis);
  }
  const auto is_even = [&](const View& view) { return layout.step_stride(view).has_value(); };
  const auto has_even_out = [&](const Statistic& statistic) {
    return !statistic.is_by_step() || is_even(statistic.out);
  };
  const auto fits_word = [](std::int64_t count) { return count > 0 && count < INT32_MAX; };
  const auto& rows = problem.values.rows;
  const bool serves = fits_word(layout.steps()) && fits_word(layout.segments()) &&
                      (!rows || fits_word(rows->rule.extent)) &&
                      layout.segments() * layout.width() == element_count(problem.target.shape) &&
                      is_even(problem.values) && is_even(ids.index) &&
                      std::ranges::all_of(problem.statistics, has_even_out);
  return serves ? std::optional(layout) : std::nullopt;
}

std::optional<std::int64_t> SegmentLayout::step_stride(const View& view) const {
  if (step_axes_.size() == 1) return view.strides[step_axes_[0]];
  Dims shape;
  Dims strides;
  for (const int axis : step_axes_) {
    shape.push_back(problem_.values.extent(axis));
    strides.push_back(view.strides[axis]);
  }
  merge_axes(shape, {&strides, 1});
  return shape.size() == 1 ? std::optional(strides[0]) : std::nullopt;
}

RowIndex SegmentLayout::ids() const {
  const Component& component = problem_.components[0];
  return {{bytes_of(component.index), step_stride(component.index).value()}, component.rule};
}

Matrix SegmentLayout::by_step(const View& view) const {
  return matrix_of(view, step_stride(view).value(), column_axes_);
}

Matrix SegmentLayout::by_segment(const View& view) const {
  Axes walked;
  for (const int axis : column_axes_) walked.push_back(problem_.walks[axis]);
  return matrix_of(view, view.strides[problem_.components[0].target_axis], walked);
}

Columns SegmentLayout::share_columns(std::initializer_list<Matrix*> matrices) const {
  Dims shape;
  for (const int axis : column_axes_) shape.push_back(problem_.values.extent(axis));
  return merge_columns(shape, matrices);
}

Matrix matrix_of(const View& view, std::int64_t row_stride, const Axes& axes) {
  const Operand first = operand_of(view);
  Matrix matrix{first.data, row_stride, first.dtype, first.bytes, {}};
  for (int i = 0; i < axes.size(); ++i) matrix.column_strides[i] = view.strides[axes[i]];
  return matrix;
}

Columns merge_columns(Dims shape, std::initializer_list<Matrix*> matrices) {
  std::vector<Dims> strides;
  strides.reserve(matrices.size());
  for (const Matrix* matrix : matrices)
    strides.emplace_back(matrix->column_strides, matrix->column_strides + shape.size());
  merge_axes(shape, strides);
  Columns columns{element_count(shape), shape.size(), {}};
  for (int axis = 0; axis < shape.size(); ++axis)
    columns.extents[axis] = Divisor(shape[shape.size() - 1 - axis]);
  auto merged = strides.begin();
  for (Matrix* matrix : matrices) {
    std::ranges::fill(matrix->column_strides, 0);
    std::ranges::reverse_copy(*merged++, matrix->column_strides);
  }
  return columns;
}

GateEnds::GateEnds(const Gate& gate)
    : at_sources(gate.factors), at_targets(gate.extremes.value_or(gate.factors)) {
  if (!gate.extremes) at_targets.strides[0] = 0;
  if (gate.is_reversed) std::swap(at_sources, at_targets);
}

GateMatrices gate_matrices(const Gate& gate, const Axes& axes) {
  const auto rows_of = [&](const View& view) { return matrix_of(view, view.strides[0], axes); };
  const GateEnds ends(gate);
  return {rows_of(ends.at_sources), rows_of(ends.at_targets),  rows_of(gate.weights),
          gate.is_reversed,         gate.extremes.has_value(), gate.nan_passes};
}

}  // namespace strew::cuda
