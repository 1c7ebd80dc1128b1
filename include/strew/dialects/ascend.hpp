#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew::dialects::ascend {

/// Ascend's `Scatter`, the in-place KV-cache update. `indices` is 0-d, [n] starts, or [n, 2] rows
/// of batch entry and start.
///
/// Unlike the original it refuses a bad offset before writing, and overlapping windows always give
/// the last writer.
STREW_API void scatter(const MutableView& data, const View& indices, const View& updates, int axis,
                       const Options& execution = {});

/// Ascend's `TensorScatterSub`: `y` is `x` less the slices of `updates`, taken in order and rounded
/// each time.
///
/// A tuple with any component out of range is skipped. The description allows another reading,
/// which `flat_bounds` gives: a tuple is skipped only if its flat offset falls outside `x`.
STREW_API void tensor_scatter_sub(const MutableView& y, const View& x, const View& indices,
                                  const View& updates, bool flat_bounds = false,
                                  const Options& execution = {});

/// torch_npu's `npu_scatter_nd_update_`: `input[indices[k]] = updates[k]`, in place. A tuple out of
/// range is refused, and the last of equal ones wins.
STREW_API void scatter_nd_update(const MutableView& input, const View& indices, const View& updates,
                                 const Options& execution = {});

/// torch_npu's `npu_scatter_pa_kv_cache`: writes tokens [n, heads, d] to their slots in both paged
/// caches, or in neither. A "Norm" cache is [pages, page size, heads, d], and a "PA_NZ" one
/// [pages, heads * d / L, page size, L], where L elements take 32 bytes.
STREW_API void scatter_pa_kv_cache(const View& key, const View& value, const MutableView& key_cache,
                                   const MutableView& value_cache, const View& slot_mapping,
                                   std::string_view cache_mode = "PA_NZ",
                                   const Options& execution = {});

/// torch_npu's `npu_quant_scatter_`: `scatter` of `updates / quant_scales + quant_zero_points`,
/// quantised as `cache.hpp` says. Those two have an entry for each channel of the last axis.
STREW_API void quant_scatter(const MutableView& input, const View& indices, const View& updates,
                             const View& quant_scales,
                             const std::optional<View>& quant_zero_points = std::nullopt,
                             int axis = -2, const Options& execution = {});

inline constexpr std::int64_t kUnknownExtent = -1;
/// The only entry of a shape whose rank is unknown.
inline constexpr std::int64_t kUnknownRank = -2;

/// The shape of `y`. Without `updates` this checks only that the tuples fit the rank of `x`;
/// with it, every constraint. Throws `Error` if the known extents do not fit.
STREW_API Dims infer_tensor_scatter_sub(const Dims& x, const Dims& indices,
                                        const std::optional<Dims>& updates = std::nullopt);

}  // namespace strew::dialects::ascend
