#pragma once

#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "spec/op_table.hpp"
#include "spec/reducers.hpp"

// Turns a run-time `Reduction` into a reducer, with as few distinct ones as give the right bits.

namespace strew {
namespace dispatch {

template <class Bits, class Pick>
using Picking = Fold<Bits, Bits, Pick>;

template <class Element>
using Wider = std::conditional_t<kIs16BitFloat<Element>, float,
                                 std::conditional_t<kIsComplex<Element>, Complex<double>, double>>;

// One overload of `with_state` for each kind of entry in the table of ops. This one serves any
// plain functor, which gets integers as unsigned ones.
template <class Element, class Combine, class Visit>
auto with_state(Combine /*op*/, const Reduction& reduction, Visit& visit) {
  if constexpr (std::is_integral_v<Element>) {
    using Wrapping = std::make_unsigned_t<Element>;
    if constexpr (std::is_same_v<Combine, Xor> && sizeof(Element) == 1) {
      if (reduction.element == DType::boolean) return visit(Fold<Wrapping, Wrapping, LogicalXor>{});
    }
    return visit(Fold<Wrapping, Wrapping, Combine>{});
  } else if constexpr (std::is_same_v<Combine, Add>) {
    if constexpr (kIs16BitFloat<Element>) {
      if (reduction.running == DType::float64) return visit(Sum<Element, double>{});
    }
    return reduction.is_wide() ? visit(Sum<Element, Wider<Element>>{})
                               : visit(Sum<Element, Element>{});
  } else {
    return reduction.is_wide() ? visit(Fold<Element, Wider<Element>, Combine>{})
                               : visit(Fold<Element, Element, Combine>{});
  }
}

template <class Element, bool Maximum, class Visit>
auto with_state(MinOrMax<Maximum> /*op*/, const Reduction& /*reduction*/, Visit& visit) {
  if constexpr (std::is_integral_v<Element>) {
    return visit(Fold<Element, Element, IntegerExtreme<Maximum>>{});
  } else {
    return visit(Extreme<Element, Maximum>{});
  }
}

template <class Element, class Visit>
auto with_state(Mean /*op*/, const Reduction& reduction, Visit& visit) {
  if constexpr (std::is_integral_v<Element>) {
    return visit(Sum<Element, Int128>{});
  } else {
    return with_state<Element>(Add{}, reduction, visit);
  }
}

// NaT is the lowest int64, so it wins a plain minimum.
template <bool Maximum, class Visit>
auto with_time(MinOrMax<Maximum> /*op*/, Visit& visit) {
  if constexpr (Maximum) {
    return visit(Fold<std::uint64_t, std::uint64_t, LatestTime>{});
  } else {
    return visit(Fold<std::int64_t, std::int64_t, IntegerExtreme<false>>{});
  }
}

// `validated_reduction` has refused the dtypes that an op lacks.
template <const DTypeSet& Types, class Functor, class Visit>
auto with_element(OpEntry<Types, Functor> /*entry*/, const Reduction& reduction, Visit& visit) {
#define STREW_ELEMENT(dtype, Element)                          \
  if constexpr (Types.contains(DType::dtype)) {                \
    if (reduction.element == DType::dtype)                     \
      return with_state<Element>(Functor{}, reduction, visit); \
  }
  STREW_ELEMENT(boolean, std::uint8_t)
  STREW_ELEMENT(int8, std::int8_t)
  STREW_ELEMENT(int16, std::int16_t)
  STREW_ELEMENT(int32, std::int32_t)
  STREW_ELEMENT(int64, std::int64_t)
  STREW_ELEMENT(uint8, std::uint8_t)
  STREW_ELEMENT(uint16, std::uint16_t)
  STREW_ELEMENT(uint32, std::uint32_t)
  STREW_ELEMENT(uint64, std::uint64_t)
  STREW_ELEMENT(float16, Half)
  STREW_ELEMENT(bfloat16, BFloat16)
  STREW_ELEMENT(float32, float)
  STREW_ELEMENT(float64, double)
  STREW_ELEMENT(complex64, Complex<float>)
  STREW_ELEMENT(complex128, Complex<double>)
#undef STREW_ELEMENT
  if constexpr (Types.contains(DType::time64)) {
    if (reduction.element == DType::time64) return with_time(Functor{}, visit);
  }
  std::abort();
}

// An op that only picks one of its operands needs only the element's size.
template <class Pick, class Widest, class Visit>
auto with_size(const Reduction& reduction, Visit& visit) {
  const std::int64_t size = size_of(reduction.element);
  if (size == 1) return visit(Picking<std::uint8_t, Pick>{});
  if (size == 2) return visit(Picking<std::uint16_t, Pick>{});
  if (size == 4) return visit(Picking<std::uint32_t, Pick>{});
  return size == 8 ? visit(Picking<std::uint64_t, Pick>{}) : visit(Picking<Widest, Pick>{});
}

template <const DTypeSet& Types, class Visit>
auto with_element(OpEntry<Types, Set> /*entry*/, const Reduction& reduction, Visit& visit) {
  return with_size<Set, Bytes16>(reduction, visit);
}

// A GPU's folds take only numbers, and two doubles carry any 16 bytes.
template <const DTypeSet& Types, class Visit>
auto with_element(OpEntry<Types, First> /*entry*/, const Reduction& reduction, Visit& visit) {
  return with_size<First, Complex<double>>(reduction, visit);
}

// No `Reduction` has such an op.
template <const DTypeSet& Types, class Visit>
auto with_element(OpEntry<Types, Composed> /*entry*/, const Reduction& /*reduction*/, Visit& visit)
    -> decltype(visit(Picking<std::uint8_t, Set>{})) {
  std::abort();
}

}  // namespace dispatch

/// Returns `visit(Reducer{})`.
template <class Visit>
auto with_reducer(const Reduction& reduction, Visit visit) {
  return with_op(reduction.op,
                 [&](auto entry) { return dispatch::with_element(entry, reduction, visit); });
}

}  // namespace strew
