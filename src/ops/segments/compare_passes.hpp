#pragma once

#include <cstdint>

#include "strew/options.hpp"
#include "strew/view.hpp"

// Comparisons of two tensors of one shape and one real type, on one device.

namespace strew::segments {

enum class Equality : std::uint8_t {
  numeric,   ///< C's `==`: the zeros are equal, and a NaN equals nothing
  identity,  ///< the zeros differ, and any NaN equals any other
};

/// Writes to the 64-bit `out` the dot product of an element's coordinates with `weights` where `a`
/// equals `b`, and `none` elsewhere.
void mark_equal(const MutableView& out, const View& a, const View& b, Equality equality,
                const Dims& weights, std::int64_t none, const Options& options);

/// Writes `value` to `out` where `a == b`. `out` may be one of them.
void fill_where_equal(const MutableView& out, const View& a, const View& b, const Scalar& value,
                      const Options& options);

}  // namespace strew::segments
