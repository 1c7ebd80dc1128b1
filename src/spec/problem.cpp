#include "spec/problem.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "spec/quantization.hpp"

namespace strew {

std::optional<Bytes16> Problem::update_at(const Dims& position) const {
  if (!scaling) return values.at(position);
  const auto read = [&](const View& view) {
    return read_float(address_at(view, position), view.dtype);
  };
  Bytes16 update{};
  write_at(&update, quantize_as(target.dtype, read(values), read(scaling->scale),
                                scaling->zero_point ? read(*scaling->zero_point) : kNoZeroPoint));
  return update;
}

bool Problem::needs_copy() const {
  return direction == Direction::scatter && !out.shape.contains(0) && !same_elements(x, out);
}

bool Problem::can_refuse() const {
  if (flat_bounds || plan != nullptr || count_of(steps) == 0) return false;
  return std::ranges::any_of(components, strew::can_refuse, &Component::rule);
}

bool Problem::can_skip() const {
  return flat_bounds || std::ranges::any_of(components, strew::can_skip, &Component::rule);
}

Problem row_gather(const Problem& problem) {
  const GatheredUpdates& updates = problem.values;
  Problem gather;
  gather.direction = Direction::gather;
  gather.x = gather.target = updates;
  gather.values.shape = updates.loop_shape();
  gather.steps = gather.error_context.position = problem.steps;
  gather.window = problem.window;
  gather.walks = problem.walks;
  gather.error_context.target = problem.error_context.base;
  gather.error_context.indices = problem.error_context.row_index;
  gather.error_context.has_edges = true;
  if (const auto& rows = updates.rows) {
    gather.components.push_back({rows->index, 0, rows->rule, true});
    gather.plan = rows->plan;
  }
  return gather;
}

Problem copy_problem(const MutableView& to, const View& from) {
  Problem problem;
  problem.out = to;
  problem.x = problem.target = to;
  problem.values = from;
  for (int axis = 0; axis < to.rank(); ++axis) problem.window.push_back(axis);
  problem.walks = problem.window;
  problem.reduction = {Op::set, to.dtype};
  return problem;
}

}  // namespace strew
