#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// The rules of the torch_scatter package on the CPU. Unlike the original, these check every index
// and pointer, and a refused call writes nothing. Of `options`, one that could change a result
// is refused.

namespace strew::dialects::torch_scatter {

/// Where a result goes.
struct Output {
  MutableView values;
  /// True where the original is passed `out`, so that what `values` holds now takes part.
  bool given = false;
  /// For "min" and "max", if wanted: an int64 tensor of the same shape, for the position of each
  /// first extreme. Where nothing won, it gets the extent of `src` on the reduced axis.
  std::optional<MutableView> arg = std::nullopt;
};

/// The shape of `src`, with `dim_size` or else the largest index plus 1 on `dim`.
STREW_API Dims scatter_shape(const View& src, const View& index, int dim = -1,
                             std::optional<std::int64_t> dim_size = std::nullopt,
                             const Options& options = {});

/// `reduce` is "sum", "add", "mul", "mean", "min" or "max". A 1-D `index` lies along `dim`; any
/// index gains trailing axes and is broadcast to `src`.
///
/// "min" and "max" ignore NaN. Unless `out` is given they start from the end of the finite range,
/// and give 0 where nothing is better than that.
STREW_API void scatter(const Output& out, const View& src, const View& index, int dim = -1,
                       std::string_view reduce = "sum", const Options& options = {});

/// `out` has the shape of `src`. Every intermediate but the running sum is rounded to its dtype.
STREW_API void scatter_softmax(const MutableView& out, const View& src, const View& index,
                               int dim = -1, std::optional<std::int64_t> dim_size = std::nullopt,
                               const Options& options = {});
STREW_API void scatter_log_softmax(const MutableView& out, const View& src, const View& index,
                                   int dim = -1, double eps = 1e-12,
                                   std::optional<std::int64_t> dim_size = std::nullopt,
                                   const Options& options = {});

// The rest work along the last axis of `index` or `indptr`, whose axes are the first of `src`.
// `reduce` is as above, except "mul", and an integer "mean" rounds towards zero.

STREW_API Dims segment_coo_shape(const View& src, const View& index,
                                 std::optional<std::int64_t> dim_size = std::nullopt,
                                 const Options& options = {});
STREW_API void segment_coo(const Output& out, const View& src, const View& index,
                           std::string_view reduce = "sum", const Options& options = {});

/// Segment j runs from `indptr[j]` up to `indptr[j + 1]`. A given `out` is overwritten.
STREW_API Dims segment_csr_shape(const View& src, const View& indptr);
STREW_API void segment_csr(const Output& out, const View& src, const View& indptr,
                           std::string_view reduce = "sum", const Options& options = {});

/// Repeats each slice of `src` for the elements of its segment. `index` must be sorted.
STREW_API Dims gather_coo_shape(const View& src, const View& index);
STREW_API void gather_coo(const MutableView& out, const View& src, const View& index,
                          const Options& options = {});

/// An element in no segment keeps its value if `out` is given, and is 0 otherwise.
STREW_API Dims gather_csr_shape(const View& src, const View& indptr, const Options& options = {});
STREW_API void gather_csr(const Output& out, const View& src, const View& indptr,
                          const Options& options = {});

}  // namespace strew::dialects::torch_scatter
