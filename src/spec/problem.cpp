#include "spec/problem.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/layout.hpp"

namespace strew {

bool can_refuse(const AxisRule& rule) {
  const bool skips = rule.bounds == Bounds::drop || rule.bounds == Bounds::crop;
  return rule.bounds == Bounds::error || rule.refuses_negative || kFloats.contains(rule.dtype) ||
         (rule.extent == 0 && !skips);
}

bool Problem::needs_copy() const {
  return direction == Direction::scatter && !out.shape.contains(0) && !same_elements(x, out);
}

bool Problem::can_refuse() const {
  if (flat_bounds || plan != nullptr || count_of(steps) == 0) return false;
  return std::ranges::any_of(components, strew::can_refuse, &Component::rule);
}

bool Problem::can_skip() const {
  return flat_bounds || std::ranges::any_of(components, [](const Component& c) {
           return c.rule.negative == Negative::drop || c.rule.bounds == Bounds::drop ||
                  c.rule.bounds == Bounds::crop;
         });
}

bool Problem::omits_updates() const {
  return reduction.omits_nan || (feed && feed->gather.can_skip());
}

int Feed::column_bits() const {
  const View& rows = gather.target;
  auto last = static_cast<std::uint64_t>(size_of(rows.dtype) - 1);
  for (int axis = 1; axis < rows.rank(); ++axis) {
    if (rows.shape[axis] > 1) last += std::abs(rows.strides[axis]) * (rows.shape[axis] - 1);
  }
  return static_cast<int>(std::bit_width(last));
}

Problem copy_problem(const MutableView& to, const View& from) {
  Problem problem;
  problem.out = to;
  problem.x = problem.target = to;
  problem.values = from;
  for (int axis = 0; axis < to.rank(); ++axis) problem.window.push_back(axis);
  problem.walks = problem.window;
  problem.reduction.element = to.dtype;
  return problem;
}

}  // namespace strew
