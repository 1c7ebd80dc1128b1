#pragma once

#include <cstdint>

#include "base/formats.hpp"
#include "spec/reduction.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// What a segment function can say of each segment. With x for its values as doubles, n for their
// number, and every sum taken in order, in float64:
//
//     var        d = x - sum(x) / n
//                excess = sum(d) * (sum(d) / n)
//                squares_about_mean(sum(d * d), excess) / degrees_of_freedom(n, ddof)
//     std        the square root of that
//     logsumexp  shift = shift_for(max(x))
//                logarithm(sum(exponential(x - shift))) + shift
//
// Each is rounded once, to the result's type.

namespace strew {

/// One result of a call that may have several.
struct Statistic {
  enum class Kind : std::uint8_t {
    fold,  ///< what `reduction` gives, without the old value
    count,
    var,
    std,
    logsumexp,
    argmin,
    argmax,
    // The parts of a softmax, with `power = exponential(x - shift)`. The difference and the
    // power are each rounded to the type of `shifts`.
    sum_of_powers,  ///< in `reduction.running`
    // For each element of the data:
    powers,
    quotients,   ///< `x / sum`
    softmax,     ///< `power / sum`
    log_softmax  ///< `(x - shift) - sum`
  };

  Kind kind = Kind::fold;
  /// One entry for each segment. Counts and positions are int64. For the other kinds, the data is
  /// first converted to its dtype.
  MutableView out;
  /// For `Kind::fold`, as `validated_reduction` gives it.
  Reduction reduction;
  /// A NaN takes no part, and is not counted.
  bool skips_nan = false;
  /// What a segment gives in which nothing takes part.
  Scalar fill{0};
  std::int64_t ddof = 0;
  /// For positions: -0 equals +0.
  bool zeros_tie = false;
  /// For the parts of a softmax: one entry for each segment.
  View shifts = {};
  View sums = {};

  /// Whether `out` has the shape of the data. `fill` is then for elements whose id is skipped.
  [[nodiscard]] bool is_by_step() const { return kind >= Kind::powers; }
};

/// The sum of squared deviations about a rounded mean, less the `excess` which that rounding adds.
/// Without this, a mean of large values that is off by more than their spread would swamp it.
/// `V` is a double or a compiler vector of them.
template <class V>
STREW_INLINE V squares_about_mean(V squares, V excess) {
  return squares > excess ? squares - excess : squares < __builtin_huge_val() ? V{} : squares;
}

/// NaN where too few values leave none.
template <class V>
STREW_INLINE V degrees_of_freedom(V count, V ddof) {
  return count > ddof ? count - ddof : V{} + __builtin_nan("");
}

/// What keeps the exponentials of a segment from overflowing. An infinite maximum needs none, and
/// would turn itself into NaN.
STREW_INLINE double shift_for(double maximum) { return maximum - maximum == 0 ? maximum : 0; }

}  // namespace strew
