#pragma once

#include <cstdint>
#include <type_traits>

#include "base/formats.hpp"
#include "base/portable.hpp"

// The element arithmetic of every back end. Each op takes (old, update) as two scalars or as two
// compiler vectors. Signed integers add, subtract and multiply as unsigned ones, which wrap.

namespace strew {

struct NanRule {
  bool takes_nan_update = true;
  bool replaces_stored_nan = false;
};

struct Set {
  template <class V>
  STREW_INLINE V operator()(V /*old*/, V update) const {
    return update;
  }
};

/// Without `include_self`, the old value is the first update.
struct First {
  template <class V>
  STREW_INLINE V operator()(V old, V /*update*/) const {
    return old;
  }
};

struct Add {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    if constexpr (kIsComplex<V>) {
      return {old.real + update.real, old.imag + update.imag};
    } else {
      return static_cast<V>(old + update);
    }
  }
};

struct Sub {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    if constexpr (kIsComplex<V>) {
      return {old.real - update.real, old.imag - update.imag};
    } else {
      return static_cast<V>(old - update);
    }
  }
};

struct Mul {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    if constexpr (kIsComplex<V>) {
      return {old.real * update.real - old.imag * update.imag,
              old.real * update.imag + old.imag * update.real};
    } else if constexpr (std::is_integral_v<V>) {
      return static_cast<V>(1U * old * update);  // or uint16 would overflow as an int
    } else {
      return old * update;
    }
  }
};

struct Div {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    if constexpr (kIsComplex<V>) {
      return smith(old.real, old.imag, update.real, update.imag);
    } else {
      return old / update;
    }
  }

 private:
  // (a + bi) / (c + di), scaled by the larger of c and d so that their squares never overflow.
  template <class Real>
  STREW_INLINE static Complex<Real> smith(Real a, Real b, Real c, Real d) {
    if (c == 0 && d == 0) return {a / Real{0}, b / Real{0}};
    if ((c < 0 ? -c : c) >= (d < 0 ? -d : d)) {
      const Real ratio = d / c;
      const Real scale = c + d * ratio;
      return {(a + b * ratio) / scale, (b - a * ratio) / scale};
    }
    const Real ratio = c / d;
    const Real scale = c * ratio + d;
    return {(a * ratio + b) / scale, (b * ratio - a) / scale};
  }
};

struct And {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return static_cast<V>(old & update);
  }
};

struct Or {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return static_cast<V>(old | update);
  }
};

struct Xor {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return static_cast<V>(old ^ update);
  }
};

/// Any byte but 0 is true.
struct LogicalXor {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return static_cast<V>(((old == 0) ^ (update == 0)) & 1);
  }
};

template <bool Maximum>
struct IntegerExtreme {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return (Maximum ? update > old : update < old) ? update : old;
  }
};

/// The maximum of times, as unsigned bits. Going round by one tick makes NaT, the lowest, the
/// highest.
struct LatestTime {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return update + (kNotATime - 1) > old + (kNotATime - 1) ? update : old;
  }
};

/// -0 is below +0.
template <bool Maximum>
struct FloatExtreme {
  NanRule rule;

  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    // A comparison of vectors has the integer type of the same lanes.
    using ScalarBits = std::conditional_t<sizeof(V) == 4, std::uint32_t, std::uint64_t>;
    using Bits =
        std::conditional_t<std::is_floating_point_v<V>, ScalarBits, decltype(old < update)>;
    // Both give `old` beside a NaN. Between equals they differ at most in a zero's sign.
    const V first = (Maximum ? update > old : update < old) ? update : old;
    const V second = update == old ? update : first;
    V best = bits_as<V>(Maximum ? bits_as<Bits>(first) & bits_as<Bits>(second)
                                : bits_as<Bits>(first) | bits_as<Bits>(second));
    if (rule.takes_nan_update) best = update != update ? update : best;
    if (rule.replaces_stored_nan) best = old != old ? update : best;
    return best;
  }
};

// Ops whose functor and state depend on the element type: see `dispatch.hpp`.
template <bool Maximum>
struct MinOrMax {};
using Min = MinOrMax<false>;
using Max = MinOrMax<true>;
struct Mean {};
/// An op that is no single fold: see `statistic.hpp`.
struct Composed {};

/// Keeps the old value where the update is NaN.
struct SetUnlessNan {
  template <class V>
  STREW_INLINE V operator()(V old, V update) const {
    return update != update ? old : update;
  }
};

template <class Combine>
STREW_INLINE Combine make_combine(NanRule rule) {
  if constexpr (std::is_empty_v<Combine>) {
    return {};
  } else {
    return {rule};
  }
}

/// One step of the serial loop: `Running` is the element's own type or a wider one.
template <class Running, class Element, class Combine>
STREW_INLINE Running fold(Running running, Element update, const Combine& combine) {
  using Value = Computed<Running>;
  return convert<Running>(combine(convert<Value>(running), convert<Value>(update)));
}

}  // namespace strew
