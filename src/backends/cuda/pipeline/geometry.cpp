#include "backends/cuda/pipeline/geometry.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/layout.hpp"

namespace strew::cuda {
namespace {

static_assert(kMostAxes == kMaxRank);

// From this many steps on, they alone can keep a warp's lanes on neighbouring addresses.
constexpr std::int64_t kWarpSize = 32;

std::int64_t bits_of(const void* address) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address));
}

// `bits` is the OR of some addresses and strides.
std::int64_t alignment_in(std::int64_t bits) {
  bits |= kWidestLane;
  return bits & -bits;
}

int word_bytes(const View& index) {
  if (index.dtype != DType::int32 && index.dtype != DType::int64) return 0;
  std::int64_t bits = bits_of(index.data);
  for (const std::int64_t stride : index.strides) bits |= stride;
  return alignment_in(bits) >= size_of(index.dtype) ? static_cast<int>(size_of(index.dtype)) : 0;
}

// No axes yet, so one step.
Steps begin_steps(const Problem& problem) {
  Steps steps{};
  steps.count = 1;
  steps.depth = problem.components.size();
  steps.flat_bounds = problem.flat_bounds;
  for (int c = 0; c < steps.depth; ++c) {
    const Component& given = problem.components[c];
    Steps::Component& component = steps.components[c];
    component.index = bytes_of(given.index);
    component.rule = given.rule;
    component.sliding_axis = kNoAxis;
    component.word_bytes = problem.splits_slots() ? 0 : word_bytes(given.index);
  }
  return steps;
}

void add_slower_axis(Steps& steps, const StepAxis& axis) {
  const int added = steps.axis_count++;
  // A sliding axis reaches the dst row through its component's coordinate.
  steps.axes[added] = {Divisor(axis.extent), axis.slides == kNoAxis ? axis.dst_row_stride : 0,
                       axis.src_row_stride};
  for (int c = 0; c < steps.depth; ++c) {
    steps.components[c].index_strides[added] = axis.index_strides[c];
  }
  if (axis.slides != kNoAxis) steps.components[axis.slides].sliding_axis = added;
  steps.count *= axis.extent;
}

std::int64_t row_address_bits(const Problem& problem, const LoopNest& nest) {
  std::int64_t bits = bits_of(problem.target.data) | bits_of(problem.values.data) |
                      nest.dst_rows.unit | value_row_bytes(problem, nest);
  // Where each element is a step, a src row also holds its offset in a picked row.
  if (nest.reduction.omits_nan) bits |= nest.src_rows.unit;
  for (const WindowAxis& outer : nest.outer_window)
    bits |= outer.target_stride | outer.value_stride;
  return bits;
}

std::int64_t element_alignment(const Problem& problem, const LoopNest& nest) {
  return alignment_in(row_address_bits(problem, nest) | nest.row.target_stride |
                      nest.row.value_stride);
}

void add_outer_axis(Window& window, const WindowAxis& axis) {
  if (axis.extent == 1) return;
  window.outer_window[window.axis_count++] = {Divisor(axis.extent), axis.target_stride,
                                              axis.value_stride};
  window.outer_size *= axis.extent;
}

}  // namespace

bool steps_are_finer(const Problem& problem, const LoopNest& nest) {
  return nest.step_count() >= kWarpSize && problem.values.is_plain() && nest.src_rows.unit != 0 &&
         nest.src_rows.unit < std::abs(nest.row.value_stride);
}

std::int64_t window_elements(const LoopNest& nest) { return nest.outer_size() * nest.row.extent; }

Steps steps_of(const Problem& problem, const LoopNest& nest) {
  Steps steps = begin_steps(problem);
  steps.first_dst_row = nest.first_dst_row;
  steps.first_src_row = nest.first_src_row;
  for (int c = 0; c < steps.depth; ++c) {
    steps.components[c].dst_row_stride = nest.dst_row_strides[c];
  }
  for (int axis = nest.steps.size() - 1; axis >= 0; --axis) {
    add_slower_axis(steps, nest.steps[axis]);
  }
  return steps;
}

Steps tuples_of(const Problem& problem) {
  InlineVector<StepAxis, kMaxRank> varying;
  for (const int axis : problem.steps) {
    StepAxis step{problem.values.extent(axis), 0, 0, {}, false, kNoAxis};
    for (const Component& c : problem.components) {
      step.index_strides.push_back(c.index.strides[axis]);
    }
    const auto moves = [](std::int64_t stride) { return stride != 0; };
    if (step.extent > 1 && std::ranges::any_of(step.index_strides, moves)) varying.push_back(step);
  }
  std::ranges::sort(varying, {}, [](const StepAxis& a) { return std::abs(a.index_strides[0]); });
  Steps steps = begin_steps(problem);
  for (const StepAxis& axis : varying) add_slower_axis(steps, axis);
  return steps;
}

bool has_aligned_elements(const Problem& problem, const LoopNest& nest) {
  return element_alignment(problem, nest) >=
         std::min<std::int64_t>(size_of(nest.reduction.element), 8);
}

std::int64_t row_alignment(const Problem& problem, const LoopNest& nest) {
  const std::int64_t size = size_of(nest.reduction.element);
  if (nest.row.target_stride != size || nest.row.value_stride != size) return 0;
  return alignment_in(row_address_bits(problem, nest) | nest.row.extent * size);
}

Window window_of(const Problem& problem, const LoopNest& nest, std::int64_t lane_bytes) {
  Window window{};
  window.target = const_cast<std::byte*>(bytes_of(problem.target)) + nest.dst_rows.origin;
  window.values = const_cast<std::byte*>(bytes_of(problem.values)) + nest.src_rows.origin;
  window.dst_row_unit = nest.dst_rows.unit;
  // Picked rows are listed as byte offsets.
  window.src_row_unit = problem.values.is_plain() ? nest.src_rows.unit : 1;
  window.lane_bytes = lane_bytes;
  window.outer_size = 1;

  const std::int64_t size = size_of(nest.reduction.element);
  WindowAxis lanes = nest.row;
  if (row_alignment(problem, nest) != 0) {
    lanes = {nest.row.extent * size / lane_bytes, lane_bytes, lane_bytes};
  } else if (lane_bytes < size || steps_are_finer(problem, nest)) {
    lanes = {size / lane_bytes, lane_bytes, lane_bytes};
    add_outer_axis(window, nest.row);
  }
  window.lanes = Divisor(lanes.extent);
  window.target_stride = lanes.target_stride;
  window.value_stride = lanes.value_stride;
  for (int axis = nest.outer_window.size() - 1; axis >= 0; --axis) {
    add_outer_axis(window, nest.outer_window[axis]);
  }
  return window;
}

Window window_to_copy(const Problem& problem, const LoopNest& nest) {
  std::int64_t lane_bytes = row_alignment(problem, nest);
  if (lane_bytes == 0) {
    lane_bytes = std::min(size_of(nest.reduction.element), element_alignment(problem, nest));
  }
  return window_of(problem, nest, lane_bytes);
}

Walk walk_of(Dims shape, std::vector<Dims> strides) {
  merge_axes(shape, strides);
  Walk walk{element_count(shape), 0, {}};
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    Walk::Axis& added = walk.axes[walk.axis_count++];
    added.extent = Divisor(shape[axis]);
    for (std::size_t t = 0; t < strides.size(); ++t) added.strides[t] = strides[t][axis];
  }
  return walk;
}

Operand operand_of(const View& view) {
  return {const_cast<std::byte*>(bytes_of(view)), view.dtype,
          static_cast<unsigned>(size_of(view.dtype))};
}

}  // namespace strew::cuda
