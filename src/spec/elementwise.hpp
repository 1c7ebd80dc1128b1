#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/formats.hpp"
#include "spec/exp_log.hpp"
#include "spec/index_rules.hpp"
#include "spec/statistic.hpp"

// What the passes of the segment functions do to one element, on every back end.

namespace strew {

/// Those from `exp` on read only their first operand.
enum class Formula : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  zero_beside_nan,  ///< the first, or 0 where the second is NaN
  squares_about_mean,
  degrees_of_freedom,
  exp,
  log,
  sqrt,
  shift_for,
};

constexpr bool is_binary(Formula formula) { return formula < Formula::exp; }

/// A function of one or two doubles.
struct FloatFunction {
  Formula formula;
  /// Where the second equals `mark`, a difference or a quotient is `filler`. NaN equals nothing.
  double mark = __builtin_nan("");
  double filler = 0;
};

/// `V` is a double or a compiler vector of two.
template <Formula Which, class V>
STREW_INLINE V evaluate(V a, V b, V mark, V filler) {
  if constexpr (Which == Formula::add) {
    return a + b;
  } else if constexpr (Which == Formula::subtract) {
    return b == mark ? filler : a - b;
  } else if constexpr (Which == Formula::multiply) {
    return a * b;
  } else if constexpr (Which == Formula::divide) {
    return b == mark ? filler : a / b;
  } else if constexpr (Which == Formula::zero_beside_nan) {
    return b != b ? V{} : a;
  } else if constexpr (Which == Formula::exp) {
    return exponential(a);
  } else if constexpr (!std::is_floating_point_v<V>) {
    return V{evaluate<Which>(a[0], b[0], 0.0, 0.0), evaluate<Which>(a[1], b[1], 0.0, 0.0)};
  } else if constexpr (Which == Formula::squares_about_mean) {
    return squares_about_mean(a, b);
  } else if constexpr (Which == Formula::degrees_of_freedom) {
    return degrees_of_freedom(a, b);
  } else if constexpr (Which == Formula::log) {
    return logarithm(a);
  } else if constexpr (Which == Formula::sqrt) {
    return std::sqrt(a);
  } else {
    return shift_for(a);
  }
}

template <Formula Which>
using FormulaTag = std::integral_constant<Formula, Which>;

template <Formula Candidate = Formula::add, class Visit>
auto with_formula(Formula formula, Visit visit) {
  if constexpr (Candidate != Formula::shift_for) {
    constexpr auto kNext = static_cast<Formula>(static_cast<int>(Candidate) + 1);
    if (formula != Candidate) return with_formula<kNext>(formula, visit);
  }
  return visit(FormulaTag<Candidate>{});
}

/// Compares real elements as their bits, extended with zeros, so that it serves every type.
struct Equal {
  std::uint64_t magnitude;
  /// No magnitude above this is a number.
  std::uint64_t infinity;
  /// True compares as `==` does. False tells -0 from +0, and takes any NaN for any other.
  bool numeric;

  STREW_INLINE bool operator()(std::uint64_t a, std::uint64_t b) const {
    if ((a & magnitude) > infinity) return !numeric && (b & magnitude) > infinity;
    // Without a branch on the outcome, which no processor could predict.
    const std::uint64_t compared = numeric && (a & magnitude) == 0 ? magnitude : ~std::uint64_t{0};
    return ((a ^ b) & compared) == 0;
  }
};

/// How `coalesce` reads an id.
struct IdRule {
  AxisRule axis;
  /// False if there is no number of segments, so that no id is too large.
  bool bounded;
  /// If every id that is not skipped stands for itself and is below this, no ranks are needed.
  std::int64_t unranked_limit = 0;
};

struct PlacedId {
  IndexOutcome outcome;
  std::uint64_t id;
};

STREW_INLINE PlacedId place_id(const void* address, const IdRule& rule) {
  const Index index = read_index(address, rule.axis.dtype);
  if (!rule.bounded && index.value >= 0) {
    return {IndexOutcome::inside, static_cast<std::uint64_t>(index.value)};
  }
  const Placement placement = place(index, 0, rule.axis);
  return {placement.outcome, static_cast<std::uint64_t>(placement.coordinate)};
}

}  // namespace strew
