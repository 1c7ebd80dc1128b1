#pragma once

#include <optional>

#include "strew/request.hpp"

namespace strew::ops {

/// What each row of a `gather_scatter` holds before its first message.
struct RowStart {
  bool is_one;
  /// If not, it shows only in a row that receives no message.
  bool takes_part;
};

RowStart row_start(Op op, const Options& options);

/// The request behind `gather_scatter`: a scatter into that start, whose updates are rows of `x`.
Request gather_scatter_request(const MutableView& out, const View& x, const View& source_index,
                               const View& target_index, Op op, const std::optional<View>& weights,
                               const Options& options);

}  // namespace strew::ops
