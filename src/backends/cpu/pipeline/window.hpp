#pragma once

#include <bit>

#include "backends/cpu/pipeline/run_context.hpp"
#include "backends/cpu/range.hpp"
#include "backends/cpu/tally.hpp"
#include "base/layout.hpp"

namespace strew::cpu {

/// Some columns of some window rows. Different parts of the window share no element.
struct WindowPart {
  Range outer_window;
  Range columns;
};

inline WindowPart whole_window(const LoopNest& nest) {
  return {{0, nest.outer_size()}, {0, nest.row.extent}};
}

/// The first window row of the problem's values, by src row.
inline Rows given_rows(const RunContext& context) {
  const LoopNest& nest = context.nest;

  return {const_cast<std::byte*>(bytes_of(context.problem.values)) + nest.src_rows.origin,
          nest.src_rows.unit, nest.row.value_stride, context.schedule.prefetch_values,
          context.schedule.bypasses_cache};
}

/// The values that travel in the records, under `Schedule::carries_values`.
inline Rows carried_rows(const RunContext& context) {
  static_assert(std::endian::native == std::endian::little, "a value is a record's low bits");
  return {reinterpret_cast<std::byte*>(context.scratch.records), sizeof(Record), 0, false};
}

/// Calls `visit(outer, target rows by dst_row, value rows by src_row)` for each window row of
/// `part`, counting the window rows from 0.
template <class Visit>
void for_each_window_row(const RunContext& context, const WindowPart& part, Visit visit) {
  const LoopNest& nest = context.nest;
  Rows target{const_cast<std::byte*>(bytes_of(context.problem.target)), nest.dst_rows.unit,
              nest.row.target_stride, context.schedule.prefetch_target,
              context.schedule.bypasses_cache};
  Rows values = context.schedule.carries_values ? carried_rows(context) : given_rows(context);
  const auto move = [&](const WindowAxis& axis, std::int64_t distance) {
    target.base += distance * axis.target_stride;
    values.base += distance * axis.value_stride;
  };
  target.base += nest.dst_rows.origin;
  move(nest.row, part.columns.begin);

  auto coordinates = InlineVector<std::int64_t, kMaxRank + 1>::filled(nest.outer_window.size(), 0);
  std::int64_t rest = part.outer_window.begin;
  for (int axis = nest.outer_window.size() - 1; rest > 0 && axis >= 0; --axis) {
    coordinates[axis] = rest % nest.outer_window[axis].extent;
    rest /= nest.outer_window[axis].extent;
    move(nest.outer_window[axis], coordinates[axis]);
  }
  for (std::int64_t outer = 0; outer < part.outer_window.size(); ++outer) {
    visit(outer, target, values);
    for (int axis = nest.outer_window.size() - 1; axis >= 0; --axis) {
      const bool wraps = ++coordinates[axis] == nest.outer_window[axis].extent;
      move(nest.outer_window[axis], wraps ? 1 - coordinates[axis] : 1);
      if (!wraps) break;
      coordinates[axis] = 0;
    }
  }
}

/// Runs an element kernel on rows of `width`, and counts its work.
inline void transfer_rows(const RunContext& context, ApplyKernel kernel, const Pairs& pairs,
                          const Rows& to, const Rows& from, std::int64_t width,
                          const std::byte* weights = nullptr, OuterLoop outer_window = {}) {
  tally(context.counters, &Counters::vector_elements,
        kernel(pairs, {to, from, width, context.nest.reduction.nan, weights, outer_window}));
  tally(context.counters, &Counters::elements, outer_window.count * pairs.count * width);
}

/// Calls `visit(target rows, value rows, OuterLoop)` for the window rows of `part`: one at a time,
/// or under `Schedule::kernel_walks_outer_window` for all that lie along the finest axis.
template <class Visit>
void for_each_outer_loop(const RunContext& context, const WindowPart& part, Visit visit) {
  const auto from_each = [&](const WindowPart& firsts, const OuterLoop& loop) {
    for_each_window_row(context, firsts, [&](std::int64_t, const Rows& target, const Rows& values) {
      visit(target, values, loop);
    });
  };
  if (!context.schedule.kernel_walks_outer_window) return from_each(part, {});
  const WindowAxis& axis = context.nest.outer_window.back();
  for (Range rest = part.outer_window; !rest.empty();) {
    const std::int64_t place = rest.begin < axis.extent ? rest.begin : rest.begin % axis.extent;
    const std::int64_t count = std::min(rest.size(), axis.extent - place);
    from_each({{rest.begin, rest.begin + 1}, part.columns},
              {count, axis.target_stride, axis.value_stride});
    rest.begin += count;
  }
}

}  // namespace strew::cpu
