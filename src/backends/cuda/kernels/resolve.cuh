#pragma once

#include <cstdint>

#include "backends/cuda/kernels/lanes.cuh"
#include "spec/index_rules.hpp"

// From a step's number to its dst row and src row. All that kernels know of indices is here.

namespace strew::cuda {

inline constexpr std::int64_t kSkipped = -1;

/// Calls `visit(axis, coordinate)` for each axis.
template <class Visit>
__device__ __forceinline__ void for_each_coordinate(const Steps& steps, std::int64_t step,
                                                    Visit visit) {
  int axis = 0;
#pragma unroll 1
  for (; axis < steps.axis_count - 1; ++axis) {
    const Division split = steps.axes[axis].extent.divide(step);
    visit(axis, split.remainder);
    step = split.quotient;
  }
  visit(axis, step);
}

/// A step before its indices are read.
struct Origin {
  std::int64_t dst_row;
  std::int64_t src_row;
};

__device__ __forceinline__ Origin origin_of(const Steps& steps, std::int64_t step) {
  Origin origin{steps.first_dst_row, steps.first_src_row};
  for_each_coordinate(steps, step, [&](int axis, std::int64_t coordinate) {
    origin.dst_row += coordinate * steps.axes[axis].dst_row_stride;
    origin.src_row += coordinate * steps.axes[axis].src_row_stride;
  });
  return origin;
}

/// A step's index tuple, as `locate` takes it.
struct TupleOfStep {
  struct Entry {
    const std::byte* address;
    std::int64_t offset;
  };

  const Steps& steps;
  std::int64_t step;

  [[nodiscard]] __device__ __forceinline__ Entry entry(int c) const {
    const Steps::Component& component = steps.components[c];
    Entry found{component.index, 0};
    for_each_coordinate(steps, step, [&](int axis, std::int64_t coordinate) {
      found.address += coordinate * component.index_strides[axis];
      if (axis == component.sliding_axis) found.offset = coordinate;
    });
    return found;
  }

  [[nodiscard]] __device__ int depth() const { return steps.depth; }
  [[nodiscard]] __device__ bool is_flat() const { return steps.flat_bounds; }
  [[nodiscard]] __device__ const AxisRule& rule(int c) const { return steps.components[c].rule; }
  [[nodiscard]] __device__ const void* address(int c) const { return entry(c).address; }
  [[nodiscard]] __device__ std::int64_t offset(int c) const { return entry(c).offset; }
};

// Out of line, so that its 128-bit arithmetic costs the usual case no registers.
[[gnu::noinline]] static __device__ std::int64_t dst_row_by_rules(const Steps& steps,
                                                                  std::int64_t step,
                                                                  std::int64_t dst_row,
                                                                  std::int32_t* refusal) {
  const IndexOutcome outcome =
      locate(TupleOfStep{steps, step}, [&](int c, std::int64_t coordinate) {
        dst_row += coordinate * steps.components[c].dst_row_stride;
      });
  if (outcome == IndexOutcome::refused && refusal != nullptr) __stwt(refusal, 1);
  return outcome == IndexOutcome::inside ? dst_row : kSkipped;
}

/// `kSkipped` for a step that is skipped or refused.
__device__ __forceinline__ std::int64_t dst_row_of(const Steps& steps, std::int64_t step,
                                                   Origin origin, std::int32_t* refusal) {
  std::int64_t dst_row = origin.dst_row;
#pragma unroll 1
  for (int c = 0; c < steps.depth; ++c) {
    const Steps::Component& component = steps.components[c];
    const TupleOfStep::Entry entry = TupleOfStep{steps, step}.entry(c);
    std::int64_t start = -1;
    if (component.word_bytes == 8) start = load<std::int64_t>(entry.address);
    if (component.word_bytes == 4) start = load<std::int32_t>(entry.address);
    // No policy touches a window that lies inside its axis.
    if (start < 0 || start > component.rule.extent - component.rule.window) {
      return dst_row_by_rules(steps, step, origin.dst_row, refusal);
    }
    dst_row += (start + entry.offset) * component.dst_row_stride;
  }
  return dst_row;
}

// Out of line, like `dst_row_by_rules`.
[[gnu::noinline]] static __device__ bool is_kept(const UpdateFilter filter, std::int64_t src_row) {
  return filter.keeps(src_row);
}

/// Fills in entry `place` of a slab's pairs.
__device__ __forceinline__ void make_pair(const Steps& steps, const Slab& slab, std::uint32_t place,
                                          const Pairs& pairs, std::int32_t* refusal) {
  const std::int64_t step = slab.first_step + place;
  const Origin origin = origin_of(steps, step);
  auto payload = static_cast<std::uint32_t>(origin.src_row);
  if (slab.payload == Payload::value) {
    const std::byte* value = slab.values + origin.src_row * slab.src_row_unit;
    if (slab.value_bytes == 4) payload = load<std::uint32_t>(value);
    if (slab.value_bytes == 2) payload = load<std::uint16_t>(value);
    if (slab.value_bytes == 1) payload = load<std::uint8_t>(value);
  } else if (slab.payload == Payload::slot) {
    slab.src_rows[place] = origin.src_row;
    payload = place;
  }
  const std::int64_t dst_row = dst_row_of(steps, step, origin, refusal) - slab.first_dst_row;
  const bool is_omitted = slab.filter.is_active && !is_kept(slab.filter, origin.src_row);
  pairs.keys.set(
      place, dst_row < 0 || dst_row > slab.skipped_key || is_omitted ? slab.skipped_key : dst_row);
  pairs.payloads[place] = payload;
}

}  // namespace strew::cuda
