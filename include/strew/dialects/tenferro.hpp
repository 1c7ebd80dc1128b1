#pragma once

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

namespace strew::dialects::tenferro {

/// tenferro's scatter: it only adds, clamps every window inside, and visits the index positions
/// column-major. It refuses bool, and takes float indices that hold whole numbers.
STREW_API void scatter(const MutableView& out, const View& operand, const View& indices,
                       const View& updates, const ScatterDims& config,
                       const Options& execution = {});

/// tenferro's gather, which clamps in the same way.
STREW_API void gather(const MutableView& out, const View& operand, const View& indices,
                      const GatherDims& config, const Dims& slice_sizes,
                      const Options& execution = {});

/// The overwrite that tenferro lacks: JAX's `x.at[ids].set(updates)` for 1-D `ids` on axis 0.
STREW_API void set_at(const MutableView& out, const View& x, const View& ids, const View& updates,
                      const Options& execution = {});

}  // namespace strew::dialects::tenferro
