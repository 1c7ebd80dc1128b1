#pragma once

#include <bit>

#include "backends/cpu/pipeline/run_context.hpp"
#include "backends/cpu/range.hpp"
#include "base/layout.hpp"

namespace strew::cpu {

/// Some columns of some planes. Different parts of the window share no element.
struct WindowPart {
  Range planes;
  Range columns;
};

inline WindowPart whole_window(const LoopNest& nest) {
  return {{0, nest.plane_count()}, {0, nest.row.extent}};
}

/// The first plane of the problem's values, by position.
inline Rows given_rows(const RunContext& context) {
  const LoopNest& nest = context.nest;

  return {const_cast<std::byte*>(bytes_of(context.problem.values)) + nest.positions.origin,
          nest.positions.unit, nest.row.value_stride, context.schedule.prefetch_values,
          context.schedule.bypasses_cache};
}

/// Their copies in the records, under `Schedule::carries_values`.
inline Rows carried_rows(const RunContext& context) {
  static_assert(std::endian::native == std::endian::little, "a value is a record's low bits");
  return {reinterpret_cast<std::byte*>(context.scratch.records), sizeof(Record), 0, false};
}

/// Calls `visit(plane, target rows by key, value rows by position)` for each plane of `part`,
/// counting the planes from 0.
template <class Visit>
void for_each_plane(const RunContext& context, const WindowPart& part, Visit visit) {
  const LoopNest& nest = context.nest;
  Rows target{const_cast<std::byte*>(bytes_of(context.problem.target)), nest.keys.unit,
              nest.row.target_stride, context.schedule.prefetch_target,
              context.schedule.bypasses_cache};
  Rows values = context.schedule.carries_values ? carried_rows(context) : given_rows(context);
  const auto move = [&](const WindowAxis& axis, std::int64_t distance) {
    target.base += distance * axis.target_stride;
    values.base += distance * axis.value_stride;
  };
  target.base += nest.keys.origin;
  move(nest.row, part.columns.begin);

  auto coordinates = InlineVector<std::int64_t, kMaxRank + 1>::filled(nest.planes.size(), 0);
  std::int64_t rest = part.planes.begin;
  for (int axis = nest.planes.size() - 1; rest > 0 && axis >= 0; --axis) {
    coordinates[axis] = rest % nest.planes[axis].extent;
    rest /= nest.planes[axis].extent;
    move(nest.planes[axis], coordinates[axis]);
  }
  for (std::int64_t plane = 0; plane < part.planes.size(); ++plane) {
    visit(plane, target, values);
    for (int axis = nest.planes.size() - 1; axis >= 0; --axis) {
      const bool wraps = ++coordinates[axis] == nest.planes[axis].extent;
      move(nest.planes[axis], wraps ? 1 - coordinates[axis] : 1);
      if (!wraps) break;
      coordinates[axis] = 0;
    }
  }
}

/// Runs an element kernel on rows of `width`, and counts its work.
inline void transfer_rows(const RunContext& context, ApplyKernel kernel, const Pairs& pairs,
                          const Rows& to, const Rows& from, std::int64_t width,
                          const std::byte* weights = nullptr, Planes planes = {}) {
  context.count(&Counters::vector_elements,
                kernel(pairs, {to, from, width, context.nest.reduction.nan, weights, planes}));
  context.count(&Counters::elements, planes.count * pairs.count * width);
}

}  // namespace strew::cpu
