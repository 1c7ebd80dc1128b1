#pragma once

#include <type_traits>

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/messages/kernels.hpp"
#include "spec/arithmetic.hpp"

// What becomes of `N` columns of one target's row. Lanes hold different columns, and the edges come
// in order, so no arithmetic is reordered.

namespace strew::cpu::STREW_ISA::message_kernels {

/// Where a reducer's columns lie in the rows of one edge.
struct Columns {
  const std::byte* row;
  const std::byte* gate_row;
  const std::byte* gate_weight;
};

template <class ElementType, class WeightType, class StateType>
struct Types {
  using Element = ElementType;
  using Weight = WeightType;
  using State = StateType;
  using Product = Computed<Element>;
  static constexpr bool kIsGated = false;
  static constexpr bool kReadsRows = true;

  template <int N>
  STREW_INLINE static Lanes<Product, N> product(const std::byte* row, Lanes<Product, N> weight) {
    const Lanes<Product, N> exact = load<Product, Element, N>(row) * weight;
    if constexpr (kIs16BitFloat<Weight>) return widen<Weight, N>(narrow<Weight, N>(exact));
    return exact;
  }
};

/// A sum, or with a `State` of float64 also a mean.
template <class Element, class Weight, class State>
struct Sum : Types<Element, Weight, State> {
  using Product = Computed<Element>;

  template <int N>
  struct Of {
    Lanes<State, N> sum;

    STREW_INLINE void start(const MessageFold& fold, bool from_old, const std::byte* /*own*/) {
      sum = splat<N>(static_cast<State>(from_old ? fold.old : -0.0));
    }
    STREW_INLINE void take(const MessageFold& /*fold*/, Columns at, Lanes<Product, N> weight) {
      const Lanes<Product, N> term = Sum::template product<N>(at.row, weight);
      if constexpr (std::is_same_v<State, Product>) {
        sum += term;
      } else {
        sum += load_doubles<float, N>(reinterpret_cast<const std::byte*>(&term));
      }
    }
    STREW_INLINE void finish(const MessageFold& fold, std::int64_t count, std::byte* out) {
      if constexpr (std::is_same_v<State, double>) {
        if (fold.op == Op::mean && count > 0) sum /= static_cast<double>(count + fold.self_count);
        if (kIs16BitFloat<Element> && !fold.rounds_twice)
          return store_rounded<Element, N>(out, sum);
      }
      store<Product, Element, N>(out, convert_lanes<Product, State, N>(sum));
    }
  };
};

/// A maximum. A minimum is the negated maximum of the negated products, zeros included.
template <class Element>
struct Extreme : Types<Element, Computed<Element>, Computed<Element>> {
  using Value = Computed<Element>;

  STREW_INLINE static Value sign(const MessageFold& fold) { return fold.op == Op::min ? -1 : 1; }

  template <int N>
  struct Of {
    // On scalars the comparisons would become branches, so a single column fills a vector.
    static constexpr int kHeld = N == 1 ? kLanes<Value, 16> : N;
    Lanes<Value, kHeld> best;

    STREW_INLINE void start(const MessageFold& fold, bool from_old, const std::byte* /*own*/) {
      best = splat<kHeld>(static_cast<Value>(from_old ? fold.old * sign(fold) : -__builtin_inf()));
    }
    STREW_INLINE void take(const MessageFold& fold, Columns at, Lanes<Value, N> weight) {
      const Lanes<Value, N> term = Extreme::template product<N>(at.row, weight * sign(fold));
      if constexpr (N == 1) {
        best = FloatExtreme<true>{}(best, splat<kHeld>(term));
      } else {
        best = FloatExtreme<true>{}(best, term);
      }
    }
    STREW_INLINE void finish(const MessageFold& fold, std::int64_t /*count*/, std::byte* out) {
      store<Value, Element, N>(out, read_as<Lanes<Value, N>>(&best) * sign(fold));
    }
  };
};

/// `term` where the message passes, and else 0. See `Gate`.
template <class Term, class Value>
STREW_INLINE Term if_passing(Term term, Value message, Value extreme, bool nan_passes) {
  // Where NaNs do not pass, the second comparison is of 0 with itself.
  const Value probe = nan_passes ? message : Value{};
  return ((message == extreme) | (probe != probe)) ? term : Term{};
}

enum class Gated : std::uint8_t { count, sum, reversed_sum };

template <class Value, Gated Kind>
struct Passing : Types<Value, Value, Value> {
  static constexpr bool kIsGated = true;
  static constexpr bool kReadsRows = Kind != Gated::count;
  using Count = std::conditional_t<sizeof(Value) == 4, std::uint32_t, std::uint64_t>;
  using Total = std::conditional_t<Kind == Gated::count, Count, Value>;

  template <int N>
  struct Of {
    Lanes<Total, N> total;
    Lanes<Value, N> own;

    STREW_INLINE void start(const MessageFold& /*fold*/, bool /*from_old*/, const std::byte* row) {
      total = Lanes<Total, N>{};
      own = load<Value, Value, N>(row);
    }
    STREW_INLINE void take(const MessageFold& fold, Columns at, Lanes<Value, N> weight) {
      constexpr bool kReversed = Kind == Gated::reversed_sum;
      const Lanes<Value, N> other = load<Value, Value, N>(at.gate_row);
      const Lanes<Value, N> message = (kReversed ? own : other) * read_as<Value>(at.gate_weight);
      Lanes<Total, N> term = Lanes<Total, N>{} + 1;
      if constexpr (kReadsRows) term = Passing::template product<N>(at.row, weight);
      total += if_passing(term, message, kReversed ? other : own, fold.gate.nan_passes);
    }
    STREW_INLINE void finish(const MessageFold& fold, std::int64_t /*count*/, std::byte* out) {
      // A count that is to be a divisor has an old value of 1.
      if constexpr (Kind == Gated::count)
        total = total == 0 ? splat<N>(static_cast<Count>(fold.old)) : total;
      store<Total, Value, N>(out, total);
    }
  };
};

}  // namespace strew::cpu::STREW_ISA::message_kernels
