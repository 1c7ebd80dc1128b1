#pragma once

#include <cstdint>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// TensorFlow's rules on the CPU. Nothing broadcasts, negative indices do not wrap, and 16-bit
// floats are rounded at every update. A bad index is refused, or skipped if `bad_indices_policy` is
// "IGNORE". Of `execution`, an option that could change a result is refused.

namespace strew::dialects::tensorflow {

/// `tensor_scatter_nd_update` (`Op::set`), `_add`, `_sub`, `_min` and `_max`. The last two ignore a
/// NaN update.
STREW_API void tensor_scatter_nd(const MutableView& out, const View& tensor, const View& indices,
                                 const View& updates, Op op,
                                 std::string_view bad_indices_policy = {},
                                 const Options& execution = {});

/// Adds `updates` into zeros of the shape of `out`.
STREW_API void scatter_nd(const MutableView& out, const View& indices, const View& updates,
                          std::string_view bad_indices_policy = {}, const Options& execution = {});

/// An ignored index reads zeros.
STREW_API void gather_nd(const MutableView& out, const View& params, const View& indices,
                         int batch_dims = 0, std::string_view bad_indices_policy = {},
                         const Options& execution = {});

/// The shape of an `unsorted_segment` call's result.
STREW_API Dims unsorted_segment_shape(const View& data, const View& segment_ids,
                                      std::int64_t num_segments);

/// `unsorted_segment_sum` (`Op::add`), `_prod` (`Op::mul`), `_min`, `_max` and, for floats,
/// `_mean`, into the segments that `out` has. Negative ids are skipped. `min` and `max` start from
/// the ends of the finite range.
STREW_API void unsorted_segment(const MutableView& out, const View& data, const View& segment_ids,
                                Op op, const Options& execution = {});

/// Each segment's sum over the square root of its size.
STREW_API void unsorted_segment_sqrt_n(const MutableView& out, const View& data,
                                       const View& segment_ids, const Options& execution = {});

}  // namespace strew::dialects::tensorflow
