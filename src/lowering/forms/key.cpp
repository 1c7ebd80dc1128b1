#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

// NumPy's indexing. Slices and new axes make the target a view of the tensor; integer arrays and
// flags broadcast to one shape, whose axes are the steps.

namespace strew::lowering {
namespace {

using Kind = KeyPart::Kind;

bool is_advanced(const KeyPart& part) {
  return part.kind == Kind::index || part.kind == Kind::flag;
}

// The number of axes that no part of the key names.
int unnamed_axes(Key key, int rank) {
  if (std::ranges::count(key, Kind::ellipsis, &KeyPart::kind) > 1) {
    fail_index("a key may hold only one ellipsis");
  }
  const auto count = std::ranges::count(key, Kind::index, &KeyPart::kind) +
                     std::ranges::count(key, Kind::slice, &KeyPart::kind);
  if (count > rank) fail_index("the key indexes ", count, " axes, but x has only ", rank);
  return rank - static_cast<int>(count);
}

Dims broadcast_index_shape(Key key) {
  Dims shape;
  for (const KeyPart& part : key) {
    if (!is_advanced(part)) continue;
    const Dims own = part.kind == Kind::flag ? Dims{part.flag ? 1 : 0} : part.index.shape;
    const Dims before = shape;
    while (shape.size() < own.size()) shape.insert(0, 1);
    for (int axis = 0; axis < own.size(); ++axis) {
      std::int64_t& extent = shape[shape.size() - own.size() + axis];
      if (extent == 1) extent = own[axis];
      if (own[axis] != 1 && own[axis] != extent) {
        fail_index("the key's index arrays do not broadcast together: ", before, " and ", own);
      }
    }
  }
  return shape;
}

bool advanced_parts_are_adjacent(Key key) {
  const auto first = std::ranges::find_if(key, is_advanced);
  return std::none_of(std::find_if_not(first, key.end(), is_advanced), key.end(), is_advanced);
}

void apply_slice(View& view, int axis, const KeyPart& slice) {
  if (slice.step == 0) fail_value("a slice's step cannot be zero");
  const std::int64_t extent = view.shape[axis];
  const std::int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto clamped = [&](std::optional<std::int64_t> bound, std::int64_t absent) {
    return bound ? std::clamp(*bound < 0 ? *bound + extent : *bound, lowest, highest) : absent;
  };
  const std::int64_t start = clamped(slice.start, step > 0 ? lowest : highest);
  const std::int64_t stop = clamped(slice.stop, step > 0 ? highest : lowest);
  const std::int64_t distance = step > 0 ? stop - start : start - stop;
  view.shape[axis] = distance > 0 ? ceil_div(distance, std::abs(step)) : 0;
  if (!view.shape.contains(0)) view.data = bytes_of(view) + start * view.strides[axis];
  if (view.shape[axis] > 1) view.strides[axis] *= step;
}

}  // namespace

void address_key(const Request& request, Problem& problem) {
  const Key key = request.key;
  View& target = problem.target;
  const int unnamed = unnamed_axes(key, target.rank());
  const Dims index_shape = broadcast_index_shape(key);
  bool steps_placed = false;
  const auto place_steps = [&] {
    if (steps_placed) return;
    for (const std::int64_t extent : index_shape) add_step_axis(problem, extent);
    steps_placed = true;
  };
  if (!advanced_parts_are_adjacent(key)) place_steps();

  Axes indexed;
  int axis = 0;
  int added = 0;
  for (const KeyPart& part : key) {
    if (is_advanced(part)) place_steps();
    if (part.kind == Kind::index) {
      problem.error_context.axes.push_back(axis - added);
      indexed.push_back(axis++);
    } else if (part.kind != Kind::flag) {
      if (part.kind == Kind::slice) apply_slice(target, axis, part);
      if (part.kind == Kind::new_axis) {
        target = expand_dims(target, axis);
        ++added;
      }
      const int end = axis + (part.kind == Kind::ellipsis ? unnamed : 1);
      add_whole_axes(problem, axis, end);
      axis = end;
    }
  }
  add_whole_axes(problem, axis, target.rank());

  for (const KeyPart& part : key) {
    if (part.kind != Kind::index) continue;
    add_component(problem, broadcast_to(part.index, index_shape, "an index"),
                  indexed[problem.components.size()], request.options);
  }
  problem.error_context.indices = "index";
  problem.error_context.position = problem.steps;
}

}  // namespace strew::lowering
