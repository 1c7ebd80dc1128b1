#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// Paged caches, and caches with a scale. A refused call throws `Error` and writes nothing.
//
// In a paged cache, axis 0 is the page and `axis` the position in it. Slot s is position
// `s % page size` of page `s / page size`. A negative slot is refused unless `Options::negative`
// says otherwise.
//
// A cache with a `scale` is int8 or an 8-bit float. A write stores `updates / scale`, worked out in
// float32, rounded to nearest even and saturated; NaN stays NaN, but is 0 in int8. A read gives
// `cache * scale` in float32, rounded to the float type of `out`. The scale is float32 or narrower,
// and broadcasts to the updates or to `out`. A 0-d one may be on the host whatever the cache's
// device. One on the host is refused unless it is positive and finite.

namespace strew {

/// Writes `updates[i]` to slot `slots[i]`, in place. The last writer of a slot wins.
///
/// `updates` broadcasts to the shape of `slots` followed by the cache's other axes: for a cache
/// [pages, 16, heads, 128] and slots [tokens], that is [tokens, heads, 128].
STREW_API void update_paged_cache(const MutableView& cache, const View& slots, const View& updates,
                                  const std::optional<View>& scale = std::nullopt, int axis = 1,
                                  const Options& options = {});

/// The same for several caches, such as keys and values. If one is refused, none is written.
/// `scales` is empty, or has one for all the caches, or one for each.
STREW_API void update_paged_cache(std::span<const MutableView> caches, const View& slots,
                                  std::span<const View> updates, std::span<const View> scales = {},
                                  int axis = 1, const Options& options = {});

/// `out` has the shape of `slots` followed by the cache's other axes. A slot that a policy skips
/// gives `Options::fill_value`, in the type of `out`.
STREW_API void read_paged_cache(const MutableView& out, const View& cache, const View& slots,
                                const std::optional<View>& scale = std::nullopt, int axis = 1,
                                const Options& options = {});

/// `update_cache` of `scatter.hpp`, with a scale.
STREW_API void update_cache(const MutableView& cache, const View& starts, const View& updates,
                            const View& scale, int axis = -2, const Options& options = {});

STREW_API void update_cache(std::span<const MutableView> caches, const View& starts,
                            std::span<const View> updates, std::span<const View> scales,
                            int axis = -2, const Options& options = {});

/// `read_cache` of `gather.hpp`, with a scale.
STREW_API void read_cache(const MutableView& out, const View& cache, const View& starts,
                          std::int64_t length, const View& scale, int axis = -2,
                          const Options& options = {});

}  // namespace strew
