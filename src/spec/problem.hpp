#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "spec/index_rules.hpp"
#include "spec/reduction.hpp"
#include "strew/operator.hpp"
#include "strew/view.hpp"

namespace strew {

inline constexpr int kNoAxis = -1;

/// Whether the rule refuses any value.
bool can_refuse(const AxisRule& rule);

/// One component of the index tuples.
struct Component {
  /// Has the rank of `Problem::values`, and extent 1 on the window's axes.
  View index;
  int target_axis;
  AxisRule rule;
  /// False where the caller's policies do not apply, as to a cache's batch entry.
  bool follows_options;
};

struct Feed;

/// What every form and dialect lowers to: a loop over the elements of `values`, steps outside and
/// the window inside, that pairs each with an element of `target`.
///
/// The coordinate on a target axis is the coordinate on the values axis that walks it, if any,
/// counted from the start that its component gives, if any.
struct Problem {
  Direction direction = Direction::scatter;
  /// A scatter's result starts as a copy of this. The same as `out` when it works in place.
  View x;
  MutableView out;
  /// What the indices address: `out` in a scatter and `x` in a gather, or a part of it.
  View target;
  /// A scatter's updates, broadcast, or a gather's `out`.
  View values;

  /// Axes of `values`, slowest first. Together they are all of its axes.
  Axes steps;
  Axes window;
  /// For each axis of `values`, the target axis it walks, or `kNoAxis`. Every window axis walks
  /// one; a step axis may walk one that no component addresses.
  Axes walks;
  InlineVector<Component, kMaxRank> components;
  bool flat_bounds = false;
  /// The plan that has checked these very tuples, if any.
  const PlannedIndex* plan = nullptr;
  /// If present, `values` is only the first row of the tensor that it gathers from.
  std::shared_ptr<Feed> feed;

  /// A gather's is `set`.
  Reduction reduction;
  std::array<std::byte, 16> fill{};
  bool out_is_disposable = false;

  /// How an index error names the arguments, in the words of the caller's function.
  struct ErrorContext {
    std::string_view target = "x";
    std::string_view indices = "indices";
    /// For each axis of the caller's indices, the values axis that runs along it, or `kNoAxis` for
    /// the one that runs over a tuple's components.
    Axes position;
    /// For each component, its axis as the caller numbers it, where that is not `target_axis`.
    Axes axes;
    std::string_view advice;
  } error_context;

  [[nodiscard]] std::int64_t count_of(const Axes& axes) const {
    std::int64_t count = 1;
    for (const int axis : axes) count *= values.shape[axis];
    return count;
  }

  /// Whether `x` must first be copied to `out`.
  [[nodiscard]] bool needs_copy() const;

  /// Whether any index value would be refused.
  [[nodiscard]] bool can_refuse() const;

  /// Whether any index value would be skipped.
  [[nodiscard]] bool can_skip() const;

  /// Whether an update whose index lands may still take no part. See `UpdateFilter`.
  [[nodiscard]] bool omits_updates() const;
};

/// Where a scatter with one step axis gets its updates: from a gather of rows on axis 0 that never
/// runs, each row times its weight. A step whose source is skipped takes no part.
struct Feed {
  Problem gather;
  std::optional<View> weights;

  /// The first row of what is gathered from, repeated for every step.
  [[nodiscard]] View first_row() const {
    View rows = gather.target;
    rows.shape = gather.values.shape;
    rows.strides[0] = 0;
    return rows;
  }

  /// The bits that a byte offset within one of those rows needs.
  [[nodiscard]] int column_bits() const;
};

/// The problem of copying `from` to `to`, which has the same shape and does not overlap it.
Problem copy_problem(const MutableView& to, const View& from);

/// Steps `position` through `axes` of `shape` in row-major order; false once it is back at zero.
inline bool advance(Dims& position, const Axes& axes, const Dims& shape) {
  for (int i = axes.size() - 1; i >= 0; --i) {
    if (++position[axes[i]] < shape[axes[i]]) return true;
    position[axes[i]] = 0;
  }
  return false;
}

inline const std::byte* address_at(const View& view, const Dims& position) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < view.rank(); ++axis) offset += position[axis] * view.strides[axis];
  return static_cast<const std::byte*>(view.data) + offset;
}

/// The index tuple at one position in `values`, as `locate` takes it.
struct TupleAt {
  const Problem& problem;
  const Dims& position;

  [[nodiscard]] int depth() const { return problem.components.size(); }
  [[nodiscard]] bool is_flat() const { return problem.flat_bounds; }
  [[nodiscard]] const AxisRule& rule(int c) const { return problem.components[c].rule; }
  [[nodiscard]] const void* address(int c) const {
    return address_at(problem.components[c].index, position);
  }
  [[nodiscard]] std::int64_t offset(int c) const {
    for (const int axis : problem.window) {
      if (problem.walks[axis] == problem.components[c].target_axis) return position[axis];
    }
    return 0;
  }
};

}  // namespace strew
