#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/formats.hpp"
#include "spec/index_rules.hpp"
#include "strew/view.hpp"

namespace strew {

/// Evenly spaced elements.
struct StridedArray {
  const std::byte* first = nullptr;
  std::int64_t stride = 0;

  STREW_INLINE const std::byte* operator[](std::int64_t i) const { return first + i * stride; }
};

/// For each step, the row of the updates that it reads. Kernels take it by value.
struct RowIndex {
  StridedArray entries = {};
  AxisRule rule = {};

  STREW_INLINE Placement operator[](std::int64_t step) const {
    return place(read_index(entries[step], rule.dtype), 0, rule);
  }
};

/// A scatter's updates: a base tensor, whose rows may be picked by an index and then scaled.
///
///     update[i, j...] = base[index[i], j...] * scale[i, j...]
///
/// The view itself is the base. For messages along 1000 edges from `x[50, 64]`, it is `x`, the
/// index holds the edges' sources, the scale their weights, and `loop_shape()` is [1000, 64]. With
/// neither index nor scale, the base is the updates.
struct GatheredUpdates : View {
  struct Rows {
    /// Has the rank of the base, and extent 1 on all axes but the first.
    View index;
    AxisRule rule;
    /// The plan that has checked this very index, if any.
    const PlannedIndex* plan;
  };

  /// Axis 0 is then the problem's only step axis. A step whose row is skipped takes no part.
  std::optional<Rows> rows;
  /// Needs `rows`. It has the leading extents of the loop, and then extents of 1 and strides of 0.
  /// Each product is rounded to its dtype: that of the base, or float32 beside a 16-bit float.
  std::optional<View> scale;

  /// Sets the base.
  using View::operator=;

  /// Whether each update is the base's element at the same coordinates.
  [[nodiscard]] bool is_plain() const { return !rows; }

  /// Whether each row has several factors, or one of another dtype.
  [[nodiscard]] bool has_rich_scale() const {
    return scale && (scale->dtype != dtype || heads() != 1);
  }
  /// The factors for each row.
  [[nodiscard]] std::int64_t heads() const;

  [[nodiscard]] std::int64_t extent(int axis) const {
    return rows && axis == 0 ? rows->index.shape[0] : shape[axis];
  }
  [[nodiscard]] Dims loop_shape() const;
  [[nodiscard]] bool is_empty() const;

  /// Whether any value of the row index would be refused, or skipped.
  [[nodiscard]] bool can_refuse() const;
  [[nodiscard]] bool can_skip() const { return rows && strew::can_skip(rows->rule); }

  // At the present addresses. Each has a null `first` where there is none.
  [[nodiscard]] RowIndex row_index() const;
  [[nodiscard]] StridedArray scales() const;

  /// The bits that a byte offset within a picked row needs; 0 if none is picked.
  [[nodiscard]] int column_bits() const;

  /// The update at `position` in the loop, in the leading bytes; nothing if its row is skipped or
  /// refused. Any scale has the base's dtype. It reads host memory, and is too slow for a tuned
  /// back end.
  [[nodiscard]] std::optional<Bytes16> at(const Dims& position) const;
};

inline const std::byte* address_at(const View& view, const Dims& position) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < view.rank(); ++axis) offset += position[axis] * view.strides[axis];
  return static_cast<const std::byte*>(view.data) + offset;
}

}  // namespace strew
