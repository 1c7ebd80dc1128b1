#pragma once

#include "strew/detail/export.hpp"
#include "strew/key.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

// Every scatter gives the bits of one serial loop: copy `x` to `out`, visit the index positions in
// row-major order, and combine one whole window before the next. Pass the same view as `out` and
// `x` to work in place. An input that overlaps `out` is read as it was before the call. A refused
// call throws `Error` and leaves `out` as it was.

namespace strew {

/// Folds slice i of `updates` into slice `index[i]` of `x` along `axis`.
///
/// `index` has any rank, and `updates` broadcasts to the shape of `x` with `axis` replaced by the
/// shape of `index`.
STREW_API void scatter(const MutableView& out, const View& x, const View& index,
                       const View& updates, Op op, int axis = 0, const Options& options = {});

/// Folds `updates[i]` into `x[indices[i, 0], ..., indices[i, K - 1]]`.
///
/// `indices` is [..., K], where K may be 0, and `updates` broadcasts to
/// `indices.shape[:-1] + x.shape[K:]`.
STREW_API void scatter_nd(const MutableView& out, const View& x, const View& indices,
                          const View& updates, Op op, const Options& options = {});

/// Folds `updates[p]` into the element at p with its coordinate on `axis` replaced by `index[p]`.
///
/// `index` has the rank of `x` and is no larger on the other axes; `updates` broadcasts to it.
STREW_API void scatter_elements(const MutableView& out, const View& x, const View& index,
                                const View& updates, Op op, int axis = 0,
                                const Options& options = {});

/// StableHLO's scatter: `updates` gives the extent of the windows, which may overlap in part.
STREW_API void scatter_windows(const MutableView& out, const View& x, const View& indices,
                               const View& updates, Op op, const ScatterDims& dims,
                               const Options& options = {});

/// Folds `updates` into `x[key]`, by NumPy's rules for keys. `updates` broadcasts to that shape.
STREW_API void scatter_at(const MutableView& out, const View& x, Key key, const View& updates,
                          Op op, const Options& options = {});

/// Writes batch entry i of `updates` into `cache` from position `starts[i]` on `axis`, in place.
///
/// `starts` is a scalar for every entry, [n] with n at most the batch, or [n, 2] rows of batch
/// entry and start. The policies apply to the start only: a bad batch entry is always refused.
STREW_API void update_cache(const MutableView& cache, const View& starts, const View& updates,
                            int axis = -2, const Options& options = {});

/// The same for several caches, such as keys and values. If one is refused, none is written.
STREW_API void update_cache(std::span<const MutableView> caches, const View& starts,
                            std::span<const View> updates, int axis = -2,
                            const Options& options = {});

}  // namespace strew
