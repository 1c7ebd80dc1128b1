#pragma once

#include <cstdint>

#include "spec/arithmetic.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

namespace strew {

struct Request;

/// How other systems' means differ from strew's: see `Quirks`.
struct MeanRule {
  bool narrows_sum = false;
  bool truncates = false;
  bool divides_by_root = false;
};

/// Names a reducer and holds its parameters, with every default filled in and every option that
/// cannot matter cleared. A float16 sum is by default `{Op::add, float16, float32}`.
struct Reduction {
  Op op = Op::set;
  DType element = DType::float32;
  /// The type of a float's running value. Integers and exact sums have `element` here.
  DType running = element;
  /// The running value is never rounded. Only sums have it.
  bool exact = false;
  bool include_self = true;
  /// What the old value adds to the count of a `mean`.
  std::int64_t self_count = 0;
  NanRule nan = {};
  MeanRule mean = {};
  /// A NaN update is left out, as if its index were skipped. `min` and `max` of floats need only
  /// `nan`.
  bool omits_nan = false;

  [[nodiscard]] STREW_INLINE bool is_wide() const { return running != element; }

  /// Whether a `min` or `max` that ends as NaN has had only updates that it must skip.
  [[nodiscard]] STREW_INLINE bool keeps_old_if_nan() const {
    return !nan.takes_nan_update && !include_self;
  }

  /// Whether the stored element is the whole state, so that updates may be applied piecemeal.
  [[nodiscard]] bool is_stateless() const {
    return !is_wide() && !exact && include_self && op != Op::mean;
  }
};

/// Throws `Error` if the request's type does not have its op, or the options do not fit.
Reduction validated_reduction(const Request& request);

/// Throws `Error` unless `op` is defined on `dtype`.
void check_op_takes(Op op, DType dtype);

/// Whether `nan` leaves out any value of `dtype`. Throws `Error` if that cannot be told.
bool skips_nan(Nan nan, DType dtype);

/// The next wider float or complex type, or `type` itself if there is none.
DType wider(DType type);

/// The size of the reducer's `State`. That of an exact sum is one or two doubles, for as long as
/// they hold it.
std::int64_t running_size(const Reduction& reduction);

/// The type of a complex number's two parts; any other type itself.
constexpr DType part_type(DType type) {
  return type == DType::complex64    ? DType::float32
         : type == DType::complex128 ? DType::float64
                                     : type;
}

/// Complex sums treat the two parts alike, so a back end may run them on twice as many reals.
bool splits_into_parts(const Reduction& reduction);

}  // namespace strew
