#pragma once

#include <optional>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// Message passing: folds `x[source_index[i]] * weights[i]` into `out[target_index[i]]`, for
/// i = 0, 1, 2, ...
///
/// It gives the bits of that gather, product and scatter, without building the messages. A row
/// without messages is 0, 1 for `mul`, or all bits set for `bit_and`. `add`, `sub` and `div` start
/// from that zero, and the other ops from a row's first message, unless `Options::include_zeros` is
/// set.
///
/// The indices are 1-D and equally long, and `out` differs from `x` only on axis 0. The policies
/// apply to both indices, and an edge with either end skipped takes no part. A refused call throws
/// `Error` and leaves `out` as it was.
///
/// `weights` has the leading axes of the messages, and any others count as 1: [E], [E, H],
/// [E, H, 1] or [E, H, D] for `x` [N, H, D]. It has the dtype of `x`, an integer or a real float,
/// or is float32 beside a 16-bit float. The result is then that of the call in float32, rounded.
STREW_API void gather_scatter(const MutableView& out, const View& x, const View& source_index,
                              const View& target_index, Op op,
                              const std::optional<View>& weights = std::nullopt,
                              const Options& options = {});

/// A score for each edge: `out[e, ...]` is the sum over k of
/// `a[a_index[e], ..., k] * b[b_index[e], ..., k]`.
///
/// Each product is rounded, in float32 for 16-bit floats. Sixteen partial sums start at 0, and sum
/// j takes k = j, j + 16, ... in order. Then the upper half of the sums is added to the lower,
/// until one is left.
///
/// `a` and `b` differ only on axis 0. They and `out` have one dtype, except that float32 may stand
/// beside a 16-bit float. The only other accumulator is `exact`. An edge with either end skipped
/// gives 0. Errors are as above.
STREW_API void gather_dot(const MutableView& out, const View& a, const View& a_index, const View& b,
                          const View& b_index, const Options& options = {});

}  // namespace strew
