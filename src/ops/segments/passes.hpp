#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/options.hpp"
#include "strew/view.hpp"

// The passes that are neither a scatter nor a gather. The tensors of each are on one device.

namespace strew::segments {

/// Converts each element, as `write_number` does. The two have one shape, and do not overlap.
void cast(const MutableView& out, const View& a, const Options& options);

// Arithmetic on tensors of one shape and any real float types. Each works in float64 and rounds
// once, which for a narrower type is that type's own operation. `out` may be an input, but may not
// overlap one in any other way.

/// Where there is a `fill`, both give it wherever `b` is -inf.
void subtract(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
              const Options& options);
void divide(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
            const Options& options);

void take_exp(const MutableView& out, const View& a, const Options& options);
void take_sqrt(const MutableView& out, const View& a, const Options& options);
void take_log(const MutableView& out, const View& a, const Options& options);

// Comparisons of two tensors of one shape and one real type.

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

/// Gives each entry on the last axis of the dense int64 `ids` the j for which it lies between
/// `pointers[j]` and `pointers[j + 1]`, or -1. The pointers are signed. The other axes of the two
/// agree. Throws `Error` if a pointer is out of order or out of range.
void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                     const Options& options);

}  // namespace strew::segments
