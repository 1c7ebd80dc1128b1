#pragma once

#include <optional>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// ONNX's operators, as ONNX Runtime runs them on one thread. Inputs come in the node's order, then
// its attributes. `reduction` is "none", "add", "mul", "max", "min" or "mean". Under "max" and
// "min" an update replaces a stored NaN. "mean" counts the old value, floors integers, and sums
// 16-bit floats in float32.

namespace strew::dialects::onnx {

/// `ScatterND`. Negative indices count from the end.
STREW_API void scatter_nd(const MutableView& output, const View& data, const View& indices,
                          const View& updates, std::string_view reduction = "none",
                          const Options& execution = {});

/// `ScatterElements`, and the deprecated `Scatter`. `updates` has the shape of `indices`.
STREW_API void scatter_elements(const MutableView& output, const View& data, const View& indices,
                                const View& updates, int axis = 0,
                                std::string_view reduction = "none", const Options& execution = {});

/// `TensorScatter`: writes each batch entry of `update` from its position in `write_indices`, or
/// from 0. In "circular" mode positions wrap round `axis`; a negative index is refused in either.
STREW_API void tensor_scatter(const MutableView& present_cache, const View& past_cache,
                              const View& update,
                              const std::optional<View>& write_indices = std::nullopt,
                              int axis = -2, std::string_view mode = "linear",
                              const Options& execution = {});

STREW_API void gather(const MutableView& output, const View& data, const View& indices,
                      int axis = 0, const Options& execution = {});

STREW_API void gather_nd(const MutableView& output, const View& data, const View& indices,
                         int batch_dims = 0, const Options& execution = {});

STREW_API void gather_elements(const MutableView& output, const View& data, const View& indices,
                               int axis = 0, const Options& execution = {});

}  // namespace strew::dialects::onnx
