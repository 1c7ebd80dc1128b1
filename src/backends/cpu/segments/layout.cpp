#include "backends/cpu/segments/layout.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/layout.hpp"

namespace strew::cpu::segments {
namespace {

using Kind = Statistic::Kind;

// Sorts a problem's axes into steps and window, and notes each operand's strides along both.
class LayoutBuilder {
 public:
  LayoutBuilder(const Problem& problem, Layout& layout)
      : problem_(problem), ids_(problem.components[0]), layout_(layout) {}

  bool build() {
    for (const int axis : problem_.steps) {
      if (problem_.walks[axis] == kNoAxis) steps_.push_back(axis);
    }
    for (int axis = 0; axis < problem_.values.rank(); ++axis) {
      if (problem_.walks[axis] == kNoAxis || problem_.values.shape[axis] == 1) continue;
      if (ids_.index.strides[axis] != 0 || problem_.walks[axis] == ids_.target_axis) return false;
      window_.push_back(axis);
    }
    layout_.steps = problem_.count_of(steps_);
    layout_.segments = ids_.rule.extent;
    if (layout_.segments == 0 || layout_.segments >= INT32_MAX || layout_.steps >= UINT32_MAX ||
        layout_.segments * problem_.count_of(window_) != element_count(problem_.target.shape)) {
      return false;
    }
    add_outputs();
    Operand ids;
    if (!add_by_step(layout_.data, problem_.values) || !add_by_step(ids, ids_.index)) return false;
    layout_.id_stride = ids.unit;
    merge_window();
    return has_even_steps_;
  }

 private:
  void add_outputs() {
    const auto& statistics = problem_.statistics;
    layout_.outputs.resize(std::max<std::size_t>(statistics.size(), 1));
    Output* output = layout_.outputs.data();
    if (statistics.empty()) {
      output->reduction = problem_.reduction;
      output->skips_nan = problem_.reduction.omits_nan || !problem_.reduction.nan.takes_nan_update;
      add_by_segment(output->out, problem_.target);
      add_by_segment(output->old, problem_.x);
    }
    for (const Statistic& statistic : statistics) {
      output->kind = statistic.kind;
      output->reduction = statistic.reduction;
      output->reduction.include_self = false;
      output->reduction.self_count = 0;
      output->skips_nan = statistic.skips_nan;
      output->zeros_tie = statistic.zeros_tie;
      output->ddof = statistic.ddof;
      output->old.constant = statistic.fill.bytes.data();
      output->old.dtype = statistic.out.dtype;
      if (statistic.is_by_step()) {
        has_even_steps_ = add_by_step(output->out, statistic.out);
        add_by_segment(output->sums, statistic.sums);
      } else {
        add_by_segment(output->out, statistic.out);
      }
      if (statistic.is_by_step() || statistic.kind == Kind::sum_of_powers)
        add_by_segment(output->shifts, statistic.shifts);
      ++output;
    }
  }

  template <class Memory>
  Dims& add(Operand& operand, const BasicView<Memory>& view) {
    operand.address = &view.data;
    operand.dtype = view.dtype;
    operands_.push_back(&operand);
    return strides_.emplace_back();
  }

  template <class Memory>
  void add_by_segment(Operand& operand, const BasicView<Memory>& view) {
    Dims& strides = add(operand, view);
    for (const int axis : window_) strides.push_back(view.strides[problem_.walks[axis]]);
    operand.unit = view.strides[ids_.target_axis];
  }

  // False unless its steps are evenly spaced.
  template <class Memory>
  bool add_by_step(Operand& operand, const BasicView<Memory>& view) {
    Dims& strides = add(operand, view);
    for (const int axis : window_) strides.push_back(view.strides[axis]);
    Dims shape;
    Dims step_strides;
    for (const int axis : steps_) {
      shape.push_back(problem_.values.shape[axis]);
      step_strides.push_back(view.strides[axis]);
    }
    merge_axes(shape, {&step_strides, 1});
    operand.unit = step_strides[0];
    if (&operand == &layout_.data) data_ = operands_.size() - 1;
    return shape.size() == 1;
  }

  void merge_window() {
    Dims& shape = layout_.outer_shape;
    for (const int axis : window_) shape.push_back(problem_.values.shape[axis]);
    merge_axes(shape, strides_);
    // Where steps lie closer in memory than a row's elements do, the columns go one at a time.
    const std::int64_t unit = std::abs(layout_.data.unit);
    bool has_rows = unit == 0 || std::abs(strides_[data_].back()) <= unit;
    // But so little work would not repay a window, and the longest axis makes the rows, however far
    // apart their elements lie.
    if (layout_.steps * (has_rows ? shape.back() : 1) < kLeastWindowElements / 2) {
      const auto longest = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
      std::swap(shape[longest], shape.back());
      for (Dims& strides : strides_) std::swap(strides[longest], strides.back());
      has_rows = true;
    }
    if (has_rows) {
      layout_.width = shape.back();
      shape.pop_back();
    }
    layout_.outer_size = element_count(shape);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (has_rows) operands_[i]->stride = strides_[i].back();
      operands_[i]->outer_strides = strides_[i];
    }
  }

  const Problem& problem_;
  const Component& ids_;
  Layout& layout_;
  Axes steps_;
  Axes window_;
  bool has_even_steps_ = true;
  // Each operand, with its strides along `window_`.
  std::vector<Operand*> operands_;
  std::vector<Dims> strides_;
  std::size_t data_ = 0;
};

}  // namespace

std::optional<Layout> Layout::of(const Problem& problem) {
  if (problem.direction != Direction::scatter || problem.components.size() != 1 ||
      problem.flat_bounds || !problem.values.is_plain() || problem.values.is_empty() ||
      problem.components[0].rule.window != 1 || !same_elements(problem.target, problem.out)) {
    return std::nullopt;
  }
  Layout layout;
  if (!LayoutBuilder(problem, layout).build()) return std::nullopt;
  return layout;
}

Matrix Layout::matrix(const Operand& operand, const Window& window) const {
  const bool is_constant = operand.address == nullptr;
  auto* first =
      static_cast<std::byte*>(const_cast<void*>(is_constant ? operand.constant : *operand.address));
  std::int64_t rest = is_constant ? 0 : window.outer;
  for (int axis = outer_shape.size() - 1; rest > 0; --axis) {
    first += rest % outer_shape[axis] * operand.outer_strides[axis];
    rest /= outer_shape[axis];
  }
  return {first + window.columns.begin * operand.stride, operand.unit, operand.stride,
          operand.dtype};
}

}  // namespace strew::cpu::segments
