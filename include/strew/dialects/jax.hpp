#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/key.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

// JAX promotes `x` and the updates to one dtype. Here they must have one already.

namespace strew::dialects::jax {

/// The keyword arguments of `x.at[key]`'s methods.
struct AtOptions {
  /// "promise_in_bounds" (the default), "clip", "drop" or "fill".
  std::string_view mode = {};
  bool wrap_negative_indices = true;
  /// For `get`. JAX's default: NaN, the lowest signed or highest unsigned value, or true.
  std::optional<Scalar> fill_value = std::nullopt;
};

/// `x.at[key].set(updates)` and its kin. Negative indices count from the end, updates out of range
/// are dropped, and 16-bit floats are rounded at every update. `Op::div` multiplies each element's
/// divisors together, and then divides once.
STREW_API void at_update(const MutableView& out, const View& x, Key key, const View& updates, Op op,
                         const AtOptions& options = {}, const Options& execution = {});

/// `x.at[key].get()`, which clamps by default.
STREW_API void at_get(const MutableView& out, const View& x, Key key, const AtOptions& options = {},
                      const Options& execution = {});

/// `lax.scatter`, `scatter_add`, `scatter_sub`, `scatter_mul`, `scatter_min` and `scatter_max`.
/// Negative indices do not wrap. The index vectors lie along the last axis, whatever
/// `index_vector_dim` says.
STREW_API void lax_scatter(const MutableView& out, const View& operand, const View& scatter_indices,
                           const View& updates, Op op, const ScatterDims& dimension_numbers,
                           std::string_view mode = {}, const Options& execution = {});

/// `lax.gather`, which clamps by default.
STREW_API void lax_gather(const MutableView& out, const View& operand, const View& start_indices,
                          const GatherDims& dimension_numbers, const Dims& slice_sizes,
                          std::string_view mode = {},
                          const std::optional<Scalar>& fill_value = std::nullopt,
                          const Options& execution = {});

/// The shape of a `segment` call's result. Without `num_segments` it reads the largest id.
STREW_API Dims segment_shape(const View& data, const View& segment_ids,
                             std::optional<std::int64_t> num_segments = std::nullopt,
                             const Options& execution = {});

/// `segment_sum`, `segment_prod`, `segment_min` and `segment_max`, into the segments that `out`
/// has. An empty one holds the identity of `op`, and negative ids are out of range.
///
/// With `bucket_size`, each bucket of that many rows is reduced, and then the buckets in order. Of
/// `execution`, an option that could change a result is refused.
STREW_API void segment(const MutableView& out, const View& data, const View& segment_ids, Op op,
                       std::optional<std::int64_t> bucket_size = std::nullopt,
                       std::string_view mode = {}, const Options& execution = {});

}  // namespace strew::dialects::jax
