#pragma once

#include <cstdint>
#include <optional>

#include "runtime/program.hpp"

// The stages of a `Program` that work element by element. Each function appends one.

namespace strew {

/// Combines `updates`, broadcast, into `x`: a scatter with one empty index tuple.
Request elementwise(const MutableView& out, const View& x, const View& updates, Op op,
                    const Options& options);

inline Request copy_request(const MutableView& to, const View& from, const Options& options) {
  return elementwise(to, to, from, Op::set, options);
}

/// Writes the one element of `out`.
void upload(Program& program, const MutableView& out, const Scalar& value);

/// Converts each element, as `write_number` does. The two have one shape, and do not overlap.
void cast(Program& program, const MutableView& out, const View& a);

/// Whether numbers of type `from` may be converted to `to`: to any type of their kind, or of a
/// later one among bool, integers, floats and complex numbers.
bool converts(DType from, DType to);
/// Throws `Error` unless they may.
void check_conversion(DType from, DType to);

/// `data` if it has `dtype`, and otherwise a temporary with its converted values.
View converted(Program& program, const View& data, DType dtype);

// Arithmetic on tensors of one shape and any real float types. Each works in float64 and rounds
// once, which for a narrower type is that type's own operation. `out` may be an input, but may not
// overlap one in any other way.

/// With a `fill`, `subtract` and `divide` write it wherever `b` is -inf.
void subtract(Program& program, const MutableView& out, const View& a, const View& b,
              std::optional<double> fill = std::nullopt);
void divide(Program& program, const MutableView& out, const View& a, const View& b,
            std::optional<double> fill = std::nullopt);
/// Any formula; one that reads a single operand needs no `b`.
void compute(Program& program, const MutableView& out, Formula formula, const View& a,
             const std::optional<View>& b = std::nullopt);

// Comparisons of two tensors of one shape and one type, which is real or a time.

enum class Equality : std::uint8_t {
  numeric,   ///< C's `==`: the zeros are equal, and a NaN equals nothing
  identity,  ///< the zeros differ, and any NaN equals any other
};

/// Writes to the 64-bit `out` each element's position where `a` equals `b`, and `none` elsewhere.
/// The position is the dot product of its coordinates with `weights`.
void mark_equal(Program& program, const MutableView& out, const View& a, const View& b,
                Equality equality, const Dims& weights, std::int64_t none);

/// Writes `value` to `out` where `a == b`. `out` may be one of them.
void fill_where_equal(Program& program, const MutableView& out, const View& a, const View& b,
                      const Scalar& value, Equality equality = Equality::numeric);

/// Turns the CSR offsets on the last axis into the int64 segment of each of `extent` elements, or
/// -1 for one in no segment: [1, 3, 3, 4] and 5 give [-1, 0, 0, 2, -1]. The run throws `Error` if
/// the offsets decrease, or one lies outside 0 to `extent`.
View segment_of_each(Program& program, const View& offsets, std::int64_t extent);

}  // namespace strew
