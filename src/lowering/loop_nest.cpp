#include "lowering/loop_nest.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/layout.hpp"

namespace strew {
namespace {

using StepAxes = InlineVector<StepAxis, kMaxRank>;

// Inserts `item` into a list that is kept by descending `size`.
template <class List, class Size>
void insert_coarsest_first(List& list, const typename List::value_type& item, Size size) {
  int place = list.size();
  while (place > 0 && std::abs(size(list[place - 1])) < std::abs(size(item))) --place;
  list.insert(place, item);
}

bool continues(const StepAxis& outer, const StepAxis& inner) {
  if (outer.ordered != inner.ordered || outer.slides != kNoAxis || inner.slides != kNoAxis)
    return false;
  for (int c = 0; c < inner.index_strides.size(); ++c) {
    if (outer.index_strides[c] != inner.index_strides[c] * inner.extent) return false;
  }
  return outer.dst_row_stride == inner.dst_row_stride * inner.extent &&
         outer.src_row_stride == inner.src_row_stride * inner.extent;
}

bool continues(const WindowAxis& outer, const WindowAxis& inner) {
  return outer.target_stride == inner.target_stride * inner.extent &&
         outer.value_stride == inner.value_stride * inner.extent;
}

template <class List>
void append_merging(List& list, const typename List::value_type& inner) {
  if (!list.empty() && continues(list.back(), inner)) {
    const std::int64_t extent = list.back().extent * inner.extent;
    list.back() = inner;
    list.back().extent = extent;
  } else {
    list.push_back(inner);
  }
}

// Sorts a problem's axes into steps and window. The dst and src row strides are in bytes until
// `number()` has turned them into rows.
class LoopNestBuilder {
 public:
  LoopNestBuilder(const Problem& problem, LoopNest& nest) : problem_(problem), nest_(nest) {}

  void build(Sliding sliding) {
    nest_.reduction = problem_.reduction;
    if (nest_.reduction.omits_nan) nest_.column_bits = problem_.values.column_bits();
    for (const int axis : problem_.steps) add_step_axis(axis);
    add_window_axes(sliding);
    arrange_steps();
    arrange_window();
    number();
  }

 private:
  [[nodiscard]] std::int64_t target_stride(int axis) const {
    const int walked = problem_.walks[axis];
    return walked == kNoAxis ? 0 : problem_.target.strides[walked];
  }

  [[nodiscard]] StepAxis step_axis(int axis) const {
    StepAxis step;
    step.extent = problem_.values.extent(axis);
    step.dst_row_stride = target_stride(axis);
    const bool counts_edges = axis == 0 && !problem_.values.is_plain();
    step.src_row_stride =
        counts_edges ? std::int64_t{1} << nest_.column_bits : problem_.values.strides[axis];
    for (const Component& c : problem_.components)
      step.index_strides.push_back(c.index.strides[axis]);
    step.ordered = false;
    step.slides = kNoAxis;
    return step;
  }

  void add_to_window(int axis) {
    if (nest_.reduction.omits_nan) {
      return insert_coarsest_first(elements_, step_axis(axis),
                                   [](const StepAxis& a) { return a.dst_row_stride; });
    }
    const WindowAxis added{problem_.values.extent(axis), target_stride(axis),
                           problem_.values.strides[axis]};
    // Order the window's axes by the strides of the tensor that is written.
    const bool scatters = problem_.direction == Direction::scatter;
    insert_coarsest_first(window_, added, [scatters](const WindowAxis& a) {
      return scatters ? a.target_stride : a.value_stride;
    });
  }

  void add_step_axis(int axis) {
    if (problem_.values.extent(axis) == 1) return;
    StepAxis step = step_axis(axis);
    if (problem_.walks[axis] == kNoAxis) {
      step.ordered = problem_.direction == Direction::scatter;
      conflicts_ = step.ordered;
      sequence_.push_back(step);
    } else if (std::ranges::all_of(step.index_strides, [](std::int64_t s) { return s == 0; })) {
      add_to_window(axis);
    } else {
      insert_coarsest_first(batch_, step, [](const StepAxis& a) { return a.index_strides[0]; });
    }
  }

  [[nodiscard]] int component_on(int target_axis) const {
    for (int c = 0; c < problem_.components.size(); ++c) {
      if (problem_.components[c].target_axis == target_axis) return c;
    }
    return kNoAxis;
  }

  [[nodiscard]] bool is_finest(int axis) const {
    const std::int64_t stride = std::abs(target_stride(axis));
    for (int other = 0; other < problem_.values.rank(); ++other) {
      const bool walks = problem_.walks[other] != kNoAxis && problem_.values.extent(other) > 1;
      if (walks && std::abs(target_stride(other)) < stride) return false;
    }
    return true;
  }

  void add_window_axes(Sliding sliding) {
    for (const int axis : problem_.window) {
      if (problem_.values.extent(axis) == 1) continue;
      const int c = component_on(problem_.walks[axis]);
      if (c == kNoAxis) {
        add_to_window(axis);
        continue;
      }
      const AxisRule& rule = problem_.components[c].rule;
      const bool breaks = rule.bounds == Bounds::crop || rule.bounds == Bounds::periodic ||
                          nest_.reduction.omits_nan;
      const bool overlaps = conflicts_ && rule.window < rule.extent;
      const bool may_be_row =
          sliding == Sliding::keep_rows && is_finest(axis) && !splits_into_parts(nest_.reduction);
      if (!breaks && (!overlaps || may_be_row)) {
        nest_.rows_overlap = nest_.rows_overlap || overlaps;
        add_to_window(axis);
      } else {
        StepAxis step = step_axis(axis);
        step.ordered = conflicts_;
        step.slides = c;
        cut_.push_back(step);
      }
    }
  }

  // Batch axes share no destination, so they may be ordered by the strides of the indices.
  void arrange_steps() {
    int first_inner = batch_.size();
    if (!sequence_.empty() && !batch_.empty()) {
      const std::int64_t stride = std::abs(sequence_.back().index_strides[0]);
      while (first_inner > 0 && std::abs(batch_[first_inner - 1].index_strides[0]) < stride)
        --first_inner;
    }
    for (int i = 0; i < first_inner; ++i) append_merging(nest_.steps, batch_[i]);
    for (const StepAxis& step : sequence_) append_merging(nest_.steps, step);
    for (int i = first_inner; i < batch_.size(); ++i) append_merging(nest_.steps, batch_[i]);
    for (const StepAxis& step : elements_) append_merging(nest_.steps, step);
    for (const StepAxis& step : cut_) nest_.steps.push_back(step);
    if (nest_.steps.empty()) {
      nest_.steps.push_back({1, 0, 0, Dims::filled(problem_.components.size(), 0), false, kNoAxis});
    }
  }

  void arrange_window() {
    DType& element = nest_.reduction.element;
    if (splits_into_parts(nest_.reduction)) {
      element = part_type(element);
      nest_.reduction.running = part_type(nest_.reduction.running);
      window_.push_back({2, size_of(element), size_of(element)});
    }
    for (const WindowAxis& axis : window_) append_merging(nest_.outer_window, axis);
    nest_.row = {1, size_of(element), size_of(element)};
    if (!nest_.outer_window.empty()) {
      nest_.row = nest_.outer_window.back();
      nest_.outer_window.pop_back();
    }
  }

  // Turns the byte strides that `for_each_axis` visits into multiples of their common unit.
  template <class ForEachAxis>
  static RowAddressing to_numbers(std::int64_t& first, ForEachAxis for_each_axis) {
    RowAddressing addressing;
    for_each_axis([&](std::int64_t& stride, std::int64_t extent) {
      if (extent <= 1) stride = 0;
      addressing.unit = addressing.unit == 0 ? std::abs(stride) : std::gcd(addressing.unit, stride);
    });
    if (addressing.unit == 0) return addressing;
    for_each_axis([&](std::int64_t& stride, std::int64_t extent) {
      stride = stride == addressing.unit ? 1 : stride / addressing.unit;  // a division is slow
      addressing.count += std::abs(stride) * (extent - 1);
      if (stride < 0) first -= stride * (extent - 1);
    });
    addressing.origin = -first * addressing.unit;
    return addressing;
  }

  void number() {
    const auto& components = problem_.components;
    for (const Component& c : components) {
      nest_.dst_row_strides.push_back(problem_.target.strides[c.target_axis]);
    }
    nest_.dst_rows = to_numbers(nest_.first_dst_row, [&](auto visit) {
      for (int c = 0; c < components.size(); ++c)
        visit(nest_.dst_row_strides[c], components[c].rule.extent);
      for (StepAxis& step : nest_.steps) {
        if (step.slides == kNoAxis) visit(step.dst_row_stride, step.extent);
      }
    });
    for (StepAxis& step : nest_.steps) {
      if (step.slides != kNoAxis) step.dst_row_stride = nest_.dst_row_strides[step.slides];
    }
    nest_.src_rows = to_numbers(nest_.first_src_row, [&](auto visit) {
      for (StepAxis& step : nest_.steps) visit(step.src_row_stride, step.extent);
    });
  }

  const Problem& problem_;
  LoopNest& nest_;
  StepAxes sequence_;  // walk no target axis; in the problem's order
  StepAxes batch_;     // walk a target axis, and the indices change along them
  StepAxes elements_;  // from a window whose elements may be left out one by one
  StepAxes cut_;       // from sliding windows
  InlineVector<WindowAxis, kMaxRank + 1> window_;
  bool conflicts_ = false;
};

}  // namespace

std::int64_t LoopNest::step_count() const {
  std::int64_t count = 1;
  for (const StepAxis& axis : steps) count *= axis.extent;
  return count;
}

std::int64_t LoopNest::outer_size() const {
  std::int64_t count = 1;
  for (const WindowAxis& axis : outer_window) count *= axis.extent;
  return count;
}

bool LoopNest::has_order() const {
  return std::ranges::any_of(steps, [](const StepAxis& axis) { return axis.ordered; });
}

LoopNest make_loop_nest(const Problem& problem, Sliding sliding) {
  LoopNest nest;
  LoopNestBuilder(problem, nest).build(sliding);
  return nest;
}

UpdateFilter update_filter(const Problem& problem, const LoopNest& nest) {
  if (!problem.omits_updates()) return {};
  const GatheredUpdates& values = problem.values;
  return {.is_active = true,
          .omits_nan = problem.reduction.omits_nan,
          .element = problem.reduction.element,
          .values = {bytes_of(values) + nest.src_rows.origin, value_row_bytes(problem, nest)},
          .row_index = values.row_index(),
          .scales = values.scales(),
          .edges = nest.edges()};
}

}  // namespace strew
