#pragma once

#include "base/formats.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

// Single elements of a type that is known only at run time.

namespace strew {

/// `value` rounded to a float or complex type, or cast to an integer one, in which it must fit.
/// Every other type has only 0.
Scalar scalar_of(DType dtype, double value);

/// The ends of a real type's finite range.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// A NaN of a real float of any size, or NaT.
Scalar nan_of(DType dtype);

/// The identity element of `add`, `mul`, `min` or `max`.
Scalar identity_of(Op op, DType dtype);

/// What a segment without updates gives by default: NaT for a time, 1 for `mul`, all bits set for
/// `and`, -inf for `logsumexp`, -1 for a position, or else 0.
Scalar empty_result_of(Op op, DType dtype);

/// The value of a real float.
double to_double(const Scalar& scalar);

/// Calls `visit` with a value of the C++ type of a real float.
template <class Visit>
auto with_float(DType dtype, Visit visit) {
  if (dtype == DType::float16) return visit(Half{});
  if (dtype == DType::bfloat16) return visit(BFloat16{});
  return dtype == DType::float32 ? visit(float{}) : visit(double{});
}

}  // namespace strew
