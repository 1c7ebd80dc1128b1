#pragma once

#include <optional>

#include "core/once.hpp"
#include "core/zeros.hpp"
#include "strew/request.hpp"

namespace strew::dialects {

/// The request behind `gather_scatter`: a scatter into zeros, whose updates are rows of `x`.
inline Request gather_scatter_request(const MutableView& out, const View& x,
                                      const View& source_index, const View& target_index, Op op,
                                      const std::optional<View>& weights, const Options& options) {
  return {.row = once([] { return &find_operator("gather_scatter"); }),
          .out = out,
          .x = zeros(x.dtype, out.shape, x.device),
          .indices = target_index,
          .updates = x,
          .op = op,
          .source_index = source_index,
          .weights = weights,
          .options = options};
}

}  // namespace strew::dialects
