#pragma once

#include <cstdint>

#include "spec/arithmetic.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

namespace strew {

struct Request;

/// What happens to an element between its old value and its new one, with every default settled
/// and every option that cannot matter cleared.
struct Reduction {
  Op op = Op::set;
  DType element = DType::float32;
  /// The running value is held in the next wider float type.
  bool wide = false;
  /// With `wide`: a 16-bit float's sum is held in float64 instead.
  bool twice_as_wide = false;
  /// The running value is never rounded. Only sums have it, and then `wide` is false.
  bool exact = false;
  bool include_self = true;
  /// What the old value adds to the count of a `mean`.
  std::int64_t self_count = 0;
  NanRule nan = {};
  MeanRule mean = {};
  /// The running value is stored with `SetUnlessNan`.
  bool keeps_old_if_nan = false;
  /// A NaN update is left out, as if its index were skipped. `min` and `max` need only `nan`.
  bool omits_nan = false;

  /// Whether the stored element is the whole state, so that updates may be applied piecemeal.
  [[nodiscard]] bool is_stateless() const {
    return !wide && !exact && include_self && op != Op::mean;
  }
};

/// Throws `Error` if the request's type does not have its op, or the options do not fit.
Reduction settle_reduction(const Request& request);

/// The next wider float or complex type, or `type` itself if there is none.
DType wider(DType type);

/// The type of a float's running value, unless that is exact.
DType running_type(const Reduction& reduction);

/// Bytes of one running value. That of an exact sum is one or two doubles, for as long as they hold
/// it.
std::int64_t running_size(const Reduction& reduction);

/// Complex sums treat the two parts alike, so a back end may run them on twice as many reals.
bool splits_into_parts(const Reduction& reduction);

}  // namespace strew
