#pragma once

#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "spec/arithmetic.hpp"
#include "spec/reduction.hpp"

// Turns a run-time `Reduction` into types, with as few distinct ones as give the right bits.

namespace strew {

/// The types of one reduction. A `mean` combines with `Add`.
template <class ElementType, class RunningType, class CombineType>
struct Arithmetic {
  using Element = ElementType;
  using Running = RunningType;
  using Combine = CombineType;
};

template <class Combine>
STREW_INLINE Combine make_combine(NanRule rule) {
  if constexpr (std::is_empty_v<Combine>) {
    return {};
  } else {
    return {rule};
  }
}

namespace dispatch {

// The switches name every op and have no default, so an op without a case does not compile. One
// that a type lacks has been refused by `settle_reduction`.

template <class Element, class Running, class Visit>
auto with_field_op(Op op, Visit& visit) {
  switch (op) {
    case Op::add:
    case Op::mean:
      return visit(Arithmetic<Element, Running, Add>{});
    case Op::sub:
      return visit(Arithmetic<Element, Running, Sub>{});
    case Op::mul:
      return visit(Arithmetic<Element, Running, Mul>{});
    case Op::div:
      return visit(Arithmetic<Element, Running, Div>{});
    case Op::unset:
    case Op::set:
    case Op::min:
    case Op::max:
      break;
  }
  std::abort();
}

template <class Element, class Wide, class Visit>
auto with_inexact(const Reduction& reduction, Visit& visit) {
  if constexpr (!kIsComplex<Element>) {
    if (reduction.op == Op::min) return visit(Arithmetic<Element, Element, FloatExtreme<false>>{});
    if (reduction.op == Op::max) return visit(Arithmetic<Element, Element, FloatExtreme<true>>{});
  }
  if constexpr (kIs16BitFloat<Element>) {
    if (reduction.twice_as_wide) return visit(Arithmetic<Element, double, Add>{});
  }
  if (reduction.wide) return with_field_op<Element, Wide>(reduction.op, visit);
  return with_field_op<Element, Element>(reduction.op, visit);
}

template <class Element, class Visit>
auto with_integer(Op op, Visit& visit) {
  using Wrapping = std::make_unsigned_t<Element>;
  switch (op) {
    case Op::add:
      return visit(Arithmetic<Wrapping, Wrapping, Add>{});
    case Op::sub:
      return visit(Arithmetic<Wrapping, Wrapping, Sub>{});
    case Op::mul:
      return visit(Arithmetic<Wrapping, Wrapping, Mul>{});
    case Op::min:
      return visit(Arithmetic<Element, Element, IntegerExtreme<false>>{});
    case Op::max:
      return visit(Arithmetic<Element, Element, IntegerExtreme<true>>{});
    case Op::mean:
      return visit(Arithmetic<Element, Int128, Add>{});
    case Op::unset:
    case Op::set:
    case Op::div:
      break;
  }
  std::abort();
}

template <class Visit>
auto with_bytes(std::int64_t size, Visit& visit) {
  if (size == 1) return visit(Arithmetic<std::uint8_t, std::uint8_t, Set>{});
  if (size == 2) return visit(Arithmetic<std::uint16_t, std::uint16_t, Set>{});
  if (size == 4) return visit(Arithmetic<std::uint32_t, std::uint32_t, Set>{});
  if (size == 8) return visit(Arithmetic<std::uint64_t, std::uint64_t, Set>{});
  return visit(Arithmetic<Bytes16, Bytes16, Set>{});
}

}  // namespace dispatch

/// Calls `visit(Arithmetic<...>{})` and returns its result.
template <class Visit>
auto with_arithmetic(const Reduction& reduction, Visit visit) {
  using namespace dispatch;
  if (reduction.op == Op::set) return with_bytes(size_of(reduction.element), visit);
  switch (reduction.element) {
    case DType::int8:
      return with_integer<std::int8_t>(reduction.op, visit);
    case DType::int16:
      return with_integer<std::int16_t>(reduction.op, visit);
    case DType::int32:
      return with_integer<std::int32_t>(reduction.op, visit);
    case DType::int64:
      return with_integer<std::int64_t>(reduction.op, visit);
    case DType::uint16:
      return with_integer<std::uint16_t>(reduction.op, visit);
    case DType::uint32:
      return with_integer<std::uint32_t>(reduction.op, visit);
    case DType::uint64:
      return with_integer<std::uint64_t>(reduction.op, visit);
    case DType::float16:
      return with_inexact<Half, float>(reduction, visit);
    case DType::bfloat16:
      return with_inexact<BFloat16, float>(reduction, visit);
    case DType::float32:
      return with_inexact<float, double>(reduction, visit);
    case DType::float64:
      return with_inexact<double, double>(reduction, visit);
    case DType::complex64:
      return with_inexact<Complex<float>, Complex<double>>(reduction, visit);
    case DType::complex128:
      return with_inexact<Complex<double>, Complex<double>>(reduction, visit);
    default:  // uint8, and bool, whose OR and AND are max and min
      return with_integer<std::uint8_t>(reduction.op, visit);
  }
}

}  // namespace strew
