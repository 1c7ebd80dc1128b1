#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "spec/arithmetic.hpp"
#include "spec/reduction.hpp"

// A reducer says what happens to one element, from its first update to its last, on every back end:
//
//     State state = init(old);                   // or the first update, without `include_self`
//     for (each further update) state = update(state, that update, reduction);
//     element = finish(state, old, number of updates, reduction);
//
// The float16 mean of an old 1 and the updates 2 and 6 is a `Sum<Half, double>`. Its state goes
// 1, 3, 9, and `finish` stores 9 / 3. An element that no update reaches is left as it is.
//
// A back end only keeps states and counts updates. It may move a `State` as bytes.

namespace strew {

template <class Real>
STREW_INLINE double divisor_of(std::int64_t count, MeanRule rule) {
  const auto whole = static_cast<double>(count);
  return rule.divides_by_root ? convert<double>(convert<Real>(std::sqrt(whole))) : whole;
}

/// Floats divide in float64 and round once; integers floor.
template <class Element, class Total>
STREW_INLINE Element mean_of(Total sum, std::int64_t count, MeanRule rule) {
  if (rule.narrows_sum) sum = convert<Total>(convert<Element>(sum));
  if constexpr (kIsComplex<Element>) {
    return {mean_of<typename Element::Part>(sum.real, count, rule),
            mean_of<typename Element::Part>(sum.imag, count, rule)};
  } else if constexpr (std::is_integral_v<Element>) {
    const Total quotient = sum / count;
    return static_cast<Element>(quotient - (!rule.truncates && quotient * count > sum ? 1 : 0));
  } else {
    return convert<Element>(convert<double>(sum) / divisor_of<Element>(count, rule));
  }
}

/// The state is one running value, of the element's type or a wider one. Kernels may therefore
/// apply `Combine` to vectors of such states.
template <class ElementType, class StateType, class CombineType>
struct Fold {
  using Element = ElementType;
  using State = StateType;
  using Combine = CombineType;
  static constexpr bool kMayUseCount = false;

  STREW_INLINE static State init(Element first) { return convert<State>(first); }

  STREW_INLINE static State update(State state, Element next, const Reduction& reduction) {
    return fold(state, next, make_combine<Combine>(reduction.nan));
  }

  STREW_INLINE static Element finish(State state, Element /*old*/, std::int64_t /*updates*/,
                                     const Reduction& /*reduction*/) {
    return convert<Element>(state);
  }
};

/// A sum or a mean. They are one type so that they share their kernels.
template <class Element, class State>
struct Sum : Fold<Element, State, Add> {
  static constexpr bool kMayUseCount = true;

  STREW_INLINE static Element finish(State sum, Element /*old*/, std::int64_t updates,
                                     const Reduction& reduction) {
    if (reduction.op != Op::mean) return convert<Element>(sum);
    return mean_of<Element>(sum, updates + reduction.self_count, reduction.mean);
  }
};

/// The minimum or maximum of floats.
template <class Element, bool Maximum>
struct Extreme : Fold<Element, Element, FloatExtreme<Maximum>> {
  STREW_INLINE static Element finish(Element best, Element old, std::int64_t /*updates*/,
                                     const Reduction& reduction) {
    return reduction.keeps_old_if_nan() ? fold(old, best, SetUnlessNan{}) : best;
  }
};

}  // namespace strew
