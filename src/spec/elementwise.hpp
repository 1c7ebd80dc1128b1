#pragma once

#include <cstdint>
#include <type_traits>

#include "base/formats.hpp"
#include "spec/exp_log.hpp"
#include "spec/index_rules.hpp"

// What the passes of the segment functions do to one element, on every back end.

namespace strew {

enum class Formula : std::uint8_t { subtract, divide, exp, log };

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
  if constexpr (Which == Formula::subtract) {
    return b == mark ? filler : a - b;
  } else if constexpr (Which == Formula::divide) {
    return b == mark ? filler : a / b;
  } else if constexpr (Which == Formula::exp) {
    return exponential(a);
  } else if constexpr (!std::is_floating_point_v<V>) {
    return V{evaluate<Which>(a[0], 0.0, 0.0, 0.0), evaluate<Which>(a[1], 0.0, 0.0, 0.0)};
  } else {
    return logarithm(a);
  }
}

template <Formula Which>
using FormulaTag = std::integral_constant<Formula, Which>;

template <class Visit>
auto with_formula(Formula formula, Visit visit) {
  if (formula == Formula::subtract) return visit(FormulaTag<Formula::subtract>{});
  if (formula == Formula::divide) return visit(FormulaTag<Formula::divide>{});
  if (formula == Formula::exp) return visit(FormulaTag<Formula::exp>{});
  return visit(FormulaTag<Formula::log>{});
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
