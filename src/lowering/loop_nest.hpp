#pragma once

#include <cstdint>

#include "spec/problem.hpp"
#include "spec/update_filter.hpp"

namespace strew {

/// Maps a row's number n to its byte offset in a tensor, `origin + n * unit`, for n below `count`.
/// A dense float32 [100, 64] has unit 256 and count 100. With its rows reversed, row 99 comes
/// first, and the origin is -99 * 256. Not every number need occur.
struct RowAddressing {
  std::int64_t origin = 0;
  std::int64_t unit = 0;
  std::int64_t count = 1;
};

struct StepAxis {
  std::int64_t extent;
  std::int64_t dst_row_stride;
  std::int64_t src_row_stride;
  /// In bytes, one per component.
  Dims index_strides;
  /// Steps that differ on this axis may write the same element, so they must keep their order.
  bool ordered;
  /// Where this axis was cut from a window: the component that moves that window. Else `kNoAxis`.
  int slides;
};

struct WindowAxis {
  std::int64_t extent;
  /// In bytes.
  std::int64_t target_stride;
  std::int64_t value_stride;
};

/// A problem's loops as a back end wants them: axes of extent 1 gone, axes along which no index
/// changes moved into the window, neighbours merged, and the rest in an order that suits memory.
/// Running the steps in row-major order gives each element its updates in the problem's order.
///
/// Each step pairs a *dst row*, the number of a row in the target, with a *src row*, the number of
/// one in the values. (A gather copies from the first to the second.) The window is one or more
/// *window rows*: `row` repeated over `outer_window`.
///
/// For `x[:, index] += updates` with float32 x [3, 100, 64], index [5] and updates [3, 5, 64]:
/// `steps` is one axis of 5, `row` has 64 elements, `outer_window` is one axis of 3, and both
/// addressings have unit 256. Step i has dst row `index[i]` and src row i.
///
/// It holds offsets and no addresses.
struct LoopNest {
  /// Slowest first, and never empty.
  InlineVector<StepAxis, kMaxRank> steps;
  /// No two window rows share an element, whatever their steps, so they may run in any order.
  InlineVector<WindowAxis, kMaxRank + 1> outer_window;
  WindowAxis row{};
  /// Different dst rows may overlap in part. Otherwise they are disjoint.
  bool rows_overlap = false;

  /// The problem's, but on reals where `splits_into_parts` holds.
  Reduction reduction;

  RowAddressing dst_rows;
  RowAddressing src_rows;
  /// See `EdgeNumbering`.
  int column_bits = 0;
  /// The rows of the first step, if every index were zero.
  std::int64_t first_dst_row = 0;
  std::int64_t first_src_row = 0;
  /// For each component: the dst rows per unit of its coordinate.
  Dims dst_row_strides;

  [[nodiscard]] EdgeNumbering edges() const { return {src_rows.unit, column_bits}; }
  [[nodiscard]] std::int64_t step_count() const;
  [[nodiscard]] std::int64_t outer_size() const;
  /// Whether two steps may write the same element.
  [[nodiscard]] bool has_order() const;
};

/// What becomes of a window that slides along an indexed axis, and so may overlap another in part.
enum class Sliding : std::uint8_t {
  /// It is cut into steps, one per coordinate on that axis, wherever overlap is possible.
  cut,
  /// It stays whole if it slides along its finest axis, at the price of `rows_overlap`.
  keep_rows,
};

/// `problem.values` must not be empty. Windows that `crop` or `periodic` may break are always cut.
/// Where NaN updates are omitted, each element is a step of its own.
LoopNest make_loop_nest(const Problem& problem, Sliding sliding);

/// The bytes from one row of the values to the next: by src row, or by entry of their row index.
inline std::int64_t value_row_bytes(const Problem& problem, const LoopNest& nest) {
  return problem.values.is_plain() ? nest.src_rows.unit : problem.values.strides[0];
}

/// The filter holds addresses, so make it again whenever the problem's change.
UpdateFilter update_filter(const Problem& problem, const LoopNest& nest);

}  // namespace strew
