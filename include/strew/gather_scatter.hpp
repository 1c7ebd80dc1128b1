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
/// The indices and the weights are 1-D and equally long, and `out` differs from `x` only on axis 0.
/// Weights have the dtype of `x`, an integer or a real float. The policies apply to both indices,
/// and an edge with either end skipped takes no part. A refused call throws `Error` and leaves
/// `out` as it was.
STREW_API void gather_scatter(const MutableView& out, const View& x, const View& source_index,
                              const View& target_index, Op op,
                              const std::optional<View>& weights = std::nullopt,
                              const Options& options = {});

}  // namespace strew
