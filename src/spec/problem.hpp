#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "spec/edges.hpp"
#include "spec/gathered_updates.hpp"
#include "spec/index_rules.hpp"
#include "spec/reduction.hpp"
#include "spec/scaling.hpp"
#include "spec/statistic.hpp"
#include "strew/operator.hpp"
#include "strew/view.hpp"

namespace strew {

inline constexpr int kNoAxis = -1;

/// One component of the index tuples: `x[rows, columns]` has two.
struct Component {
  /// Has the rank of `Problem::values`, and extent 1 on the window's axes.
  View index;
  int target_axis;
  AxisRule rule;
  /// False where the caller's policies do not apply, as to a cache's batch entry.
  bool follows_options;
};

/// What every form and dialect lowers to: a loop over `values.loop_shape()`, steps outside and
/// the window inside, that pairs each with an element of `target`.
///
/// The coordinate on a target axis is the coordinate on the values axis that walks it, if any,
/// counted from the start that its component gives, if any.
///
/// A *step* is one position in the indices, and the *window* is the elements that it moves. For
/// `x[index] += updates` with x [100, 64], index [5] and updates [5, 64]: `values` is the updates,
/// `steps` is {0}, `window` is {1}, `walks` is {kNoAxis, 1}, and one component addresses axis 0.
/// So `values[i, j]` is paired with `target[index[i], j]`.
struct Problem {
  Direction direction = Direction::scatter;
  /// A scatter's result starts as a copy of this. The same as `out` when it works in place.
  View x;
  /// Whether `x` repeats one element that lies in the host's memory, whatever its device.
  bool x_is_on_host = false;
  MutableView out;
  /// What the indices address: `out` in a scatter and `x` in a gather, or a part of it.
  View target;
  /// A scatter's updates, broadcast, or a gather's `out`.
  GatheredUpdates values;

  /// Axes of `values`, slowest first. Together they are all of its axes.
  Axes steps;
  Axes window;
  /// For each axis of `values`, the target axis it walks, or `kNoAxis`. Every window axis walks
  /// one; a step axis may walk one that no component addresses.
  Axes walks;
  InlineVector<Component, kMaxRank> components;
  /// See `Quirks::flat_bounds`.
  bool flat_bounds = false;
  /// The plan that has checked these very tuples, if any.
  const PlannedIndex* plan = nullptr;

  /// Set if the target is quantised, so that `values` has another dtype. The op is then `set`.
  std::optional<Scaling> scaling;

  // These, and a rich scale in `values`, are only for `DeviceBackend::fuse`.
  /// The results, in place of `out`, which then has no memory and gives only the table's shape.
  std::vector<Statistic> statistics;
  /// One line of CSR offsets, in place of the one component's index, which then has no memory.
  std::optional<View> offsets;
  /// A term that does not pass is 0. With `Op::count`, one that does is 1.
  std::optional<Gate> gate;
  /// A gather whose `values` are a second input: `out` gets the dot product of each pair of rows,
  /// along their last axis.
  bool takes_dots = false;

  /// A gather's op is `set`.
  Reduction reduction;
  /// What a gather gives for a step that is skipped.
  std::array<std::byte, 16> fill{};
  /// `out` need not survive a refused index.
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
    /// The names of `values` and of their row index, where they have one.
    std::string_view base;
    std::string_view row_index;
    /// Whether a skipped step leaves out an edge, which is neither an update nor a `fill`.
    bool has_edges = false;
    /// Whether the indices count the slots of a paged cache, and not the entries of one axis.
    bool has_slots = false;
  } error_context;

  [[nodiscard]] std::int64_t count_of(const Axes& axes) const {
    std::int64_t count = 1;
    for (const int axis : axes) count *= values.extent(axis);
    return count;
  }

  /// Whether the components are a page and a position, which only `locate` can work out. See
  /// `AxisRule::is_page`.
  [[nodiscard]] bool splits_slots() const {
    return !components.empty() && components[0].rule.is_page;
  }

  /// The rule that the index of component `c` must meet.
  [[nodiscard]] AxisRule index_rule(int c) const {
    return splits_slots() ? slot_rule(components[0].rule, components[1].rule) : components[c].rule;
  }

  /// `values.at(position)`, quantised if the target is.
  [[nodiscard]] std::optional<Bytes16> update_at(const Dims& position) const;

  /// Whether `x` must first be copied to `out`.
  [[nodiscard]] bool needs_copy() const;

  /// Whether any value of the components would be refused.
  [[nodiscard]] bool can_refuse() const;

  /// Whether any value of the components would be skipped.
  [[nodiscard]] bool can_skip() const;

  /// Whether an update whose index lands may still take no part. See `UpdateFilter`.
  [[nodiscard]] bool omits_updates() const { return reduction.omits_nan || values.can_skip(); }

  /// Whether every step that lands takes its update straight from `values`.
  [[nodiscard]] bool has_plain_updates() const { return values.is_plain() && !omits_updates(); }

  /// Calls `visit(View&)` for each tensor that is only read. One that overlaps an output must be
  /// replaced by a copy, with any strides, before a back end prepares the problem.
  template <class Visit>
  void for_each_input(Visit visit) {
    if (needs_copy()) visit(x);
    if (direction == Direction::gather) visit(target);
    if (direction == Direction::scatter || takes_dots) visit(static_cast<View&>(values));
    for_each_index_and_scale(visit);
  }

  /// Calls `visit(pointer&)` for each data pointer: a `void*` for `out`, and else a `const void*`.
  /// They may change between the runs of a job, as long as `needs_copy()` does not.
  template <class Visit>
  void for_each_address(Visit visit) {
    visit(x.data);
    visit(out.data);
    visit(target.data);
    visit(values.data);
    for (Statistic& statistic : statistics) {
      visit(statistic.out.data);
      visit(statistic.shifts.data);
      visit(statistic.sums.data);
    }
    for_each_index_and_scale([&](View& view) { visit(view.data); });
  }

 private:
  template <class Visit>
  void for_each_index_and_scale(Visit&& visit) {
    if (values.rows) visit(values.rows->index);
    if (values.scale) visit(*values.scale);
    if (scaling) {
      visit(scaling->scale);
      if (scaling->zero_point) visit(*scaling->zero_point);
    }
    if (gate) {
      visit(gate->factors);
      visit(gate->weights);
      if (gate->extremes) visit(*gate->extremes);
    }
    if (offsets) return visit(*offsets);
    for (Component& component : components) visit(component.index);
  }
};

/// The gather that would pick the rows of `problem.values`. It never runs,
/// but lets the row index be checked, and its errors worded, like any other.
Problem row_gather(const Problem& problem);

/// The problem of copying `from` to `to`, which has the same shape and does not overlap it.
Problem copy_problem(const MutableView& to, const View& from);

/// Moves `position` on through `axes` of `shape` in row-major order; false once it is back at zero.
inline bool advance(Dims& position, const Axes& axes, const Dims& shape) {
  for (int i = axes.size() - 1; i >= 0; --i) {
    if (++position[axes[i]] < shape[axes[i]]) return true;
    position[axes[i]] = 0;
  }
  return false;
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
