#pragma once

#include <span>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/routine.hpp"
#include "strew/view.hpp"

// PyTorch's rules on the CPU. Pass the same view as `out` and `input` for the in-place form.
//
// Indices are int64 or int32, and only `index_put` takes negative ones. An index or a source that
// shares memory with `out` is refused. Unlike the original, a refused call writes nothing. Of
// `options`, one that could change a result is refused.

namespace strew::dialects::torch {

/// `reduce` is empty, "add" or "multiply". `src` may be larger than `index`; the rest is ignored.
STREW_API void scatter(const MutableView& out, const View& input, int dim, const View& index,
                       const View& src, std::string_view reduce = {}, const Options& options = {});

/// `value` is converted as PyTorch converts a number: a fraction is cut off, an overflow refused.
STREW_API void scatter(const MutableView& out, const View& input, int dim, const View& index,
                       const Scalar& value, std::string_view reduce = {},
                       const Options& options = {});

/// The same as a `Call`, for a caller who lends the workspace.
STREW_API Routine prepare_scatter(const MutableView& out, const View& input, int dim,
                                  const View& index, const Scalar& value,
                                  std::string_view reduce = {}, const Options& options = {});

/// Sums 16-bit floats in float32, as do `scatter` and `scatter_reduce`.
STREW_API void scatter_add(const MutableView& out, const View& input, int dim, const View& index,
                           const View& src, const Options& options = {});

/// `reduce` is "sum", "prod", "mean", "amax" or "amin".
STREW_API void scatter_reduce(const MutableView& out, const View& input, int dim, const View& index,
                              const View& src, std::string_view reduce, bool include_self = true,
                              const Options& options = {});

/// Rounds 16-bit floats at every update, unless `input` has two axes or more, `dim` is its first or
/// last, `index` is int64 and `alpha` is 1. Each product with `alpha` is rounded before it is
/// added.
STREW_API void index_add(const MutableView& out, const View& input, int dim, const View& index,
                         const View& source, const Scalar& alpha = Scalar(1),
                         const Options& options = {});

/// `index` must be int64.
STREW_API void index_copy(const MutableView& out, const View& input, int dim, const View& index,
                          const View& source, const Options& options = {});

/// `reduce` is "prod", "mean", "amax" or "amin". Rounds at every update.
STREW_API void index_reduce(const MutableView& out, const View& input, int dim, const View& index,
                            const View& source, std::string_view reduce, bool include_self = true,
                            const Options& options = {});

/// `indices` holds one integer tensor for each leading axis. Rounds at every update.
STREW_API void index_put(const MutableView& out, const View& input, std::span<const View> indices,
                         const View& values, bool accumulate = false, const Options& options = {});

/// `out` has the shape of `index`.
STREW_API void gather(const MutableView& out, const View& input, int dim, const View& index,
                      const Options& options = {});

/// `out` has the shape of `input`, with the length of `index` on `dim`.
STREW_API void index_select(const MutableView& out, const View& input, int dim, const View& index,
                            const Options& options = {});

}  // namespace strew::dialects::torch
