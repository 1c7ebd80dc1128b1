#pragma once

#include <span>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

namespace strew::dialects::stablehlo {

/// StableHLO's `scatter`, with `op` as its update computation. Negative indices do not wrap, and
/// 16-bit floats are rounded at every update.
///
/// Of a window that lies partly outside, the specification skips the elements outside
/// (`Bounds::crop`), while XLA skips it whole (`Bounds::drop`). For a computation in a wider type,
/// pass `input` and `updates` in that type.
STREW_API void scatter(const MutableView& result, const View& input, const View& scatter_indices,
                       const View& updates, Op op, const ScatterDims& dims,
                       Bounds bounds = Bounds::crop, const Options& execution = {});

/// One input of a variadic scatter, with its own part of the update computation.
struct Operand {
  MutableView result;
  View input;
  View updates;
  Op op = Op::unset;
};

/// Scatters several inputs of one shape together. If one is refused, none is written.
STREW_API void scatter(std::span<const Operand> operands, const View& scatter_indices,
                       const ScatterDims& dims, Bounds bounds = Bounds::crop,
                       const Options& execution = {});

/// StableHLO's `gather`, which clamps every slice inside.
STREW_API void gather(const MutableView& result, const View& operand, const View& start_indices,
                      const GatherDims& dims, const Dims& slice_sizes,
                      const Options& execution = {});

}  // namespace strew::dialects::stablehlo
