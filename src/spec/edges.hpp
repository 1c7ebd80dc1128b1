#pragma once

#include <cstdint>
#include <optional>

#include "strew/view.hpp"

// What `gather_dot` and the derivatives of message passing add to a `Problem`.

namespace strew {

/// The partial sums of a dot product. See `gather_dot`.
inline constexpr int kDotSums = 16;

/// Which elements of a forward call's messages had a part in its result. A derivative takes only
/// the terms that pass, and so needs no array of edges times features to remember them.
///
/// Edge e's message is the row of `factors` at one of its ends, times `weights[e]`. An element
/// passes if it equals that of `extremes` at the other end, or is a NaN and `nan_passes`.
struct Gate {
  View factors;
  /// As `GatheredUpdates::scale`.
  View weights;
  /// Without these, every element passes that is no NaN.
  std::optional<View> extremes;
  /// Whether the factors lie at the end that the problem's component names, and not its row index.
  bool is_reversed = false;
  bool nan_passes = true;
};

/// The product of all extents but the first.
inline std::int64_t elements_per_row(const View& view) {
  std::int64_t count = 1;
  for (int axis = 1; axis < view.rank(); ++axis) count *= view.shape[axis];
  return count;
}

/// Whether each `view[i]` is dense and row-major.
inline bool has_contiguous_rows(const View& view) {
  std::int64_t stride = size_of(view.dtype);
  for (int axis = view.rank() - 1; axis > 0; --axis) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return false;
    stride *= view.shape[axis];
  }
  return true;
}

}  // namespace strew
