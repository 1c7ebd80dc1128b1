#pragma once

#include <cstdint>

#include "strew/detail/export.hpp"
#include "strew/key.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

// Each gather reads into `out` the elements that the scatter of the same name writes, and gives
// `Options::fill_value` for those that a policy skips. A refused call throws `Error` and leaves
// `out` as it was.

namespace strew {

/// `out` has the shape of `x` with `axis` replaced by the shape of `index`.
STREW_API void gather(const MutableView& out, const View& x, const View& index, int axis = 0,
                      const Options& options = {});

/// `indices` is [..., K], and `out` has the shape `indices.shape[:-1] + x.shape[K:]`.
STREW_API void gather_nd(const MutableView& out, const View& x, const View& indices,
                         const Options& options = {});

/// `out` has the shape of `index`.
STREW_API void gather_elements(const MutableView& out, const View& x, const View& index,
                               int axis = 0, const Options& options = {});

/// StableHLO's gather. `slice_sizes` has one extent for each axis of `x`.
STREW_API void gather_windows(const MutableView& out, const View& x, const View& indices,
                              const GatherDims& dims, const Dims& slice_sizes,
                              const Options& options = {});

/// `out` has the shape that NumPy gives `x[key]`.
STREW_API void gather_at(const MutableView& out, const View& x, Key key,
                         const Options& options = {});

/// Reads `length` positions on `axis` for each start; a scalar start serves the whole batch.
STREW_API void read_cache(const MutableView& out, const View& cache, const View& starts,
                          std::int64_t length, int axis = -2, const Options& options = {});

}  // namespace strew
