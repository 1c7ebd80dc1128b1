#pragma once

#include <optional>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// Message passing: folds `x[source_index[i]] * weights[i]` into `out[target_index[i]]`, which
/// starts as zeros, for i = 0, 1, 2, ...
///
/// It gives the bits of that gather, product and scatter, without building the messages. The
/// indices and the weights are 1-D and equally long, and `out` differs from `x` only on axis 0.
/// Weights have the dtype of `x`, an integer or a real float. The policies apply to both indices,
/// and a skipped source is a row of zeros. A refused call throws `Error` and
/// leaves `out` as it was.
STREW_API void gather_scatter(const MutableView& out, const View& x, const View& source_index,
                              const View& target_index, Op op,
                              const std::optional<View>& weights = std::nullopt,
                              const Options& options = {});

}  // namespace strew
