#pragma once

#include <utility>

#include "backends/cpu/kernels/lanes.hpp"

// Sums in one or two doubles that notice whenever they round. Infinities, NaN and overflow count as
// rounding, so a sum that has noticed nothing is finite and exact.

namespace strew::cpu::STREW_ISA {

template <int N>
using Doubles = Lanes<double, N>;

template <int N>
using Words = Lanes<std::uint64_t, N>;

/// Not zero in the lanes that have failed.
template <int N>
using Failures = Lanes<std::int64_t, N>;

template <int N>
STREW_INLINE bool any(Failures<N> failures) {
  if constexpr (N == 1) {
    return failures != 0;
#ifdef __AVX2__
  } else if constexpr (N == 4) {
    return _mm256_movemask_pd(bits_as<__m256d>(failures)) != 0;
#endif
#ifdef __AVX512F__
  } else if constexpr (N == 8) {
    return _mm512_movepi64_mask(bits_as<__m512i>(failures)) != 0;
#endif
  } else {
    static_assert(N == 2);
    return (failures[0] | failures[1]) != 0;
  }
}

/// The vector of `lane(0)`, `lane(1)`, ...
template <class T, int N, class Lane>
STREW_INLINE Lanes<T, N> make_lanes(Lane lane) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return Lanes<T, N>{lane(I)...};
  }(std::make_integer_sequence<int, N>{});
}

/// Reads `N` elements as doubles.
template <class Element, int N>
STREW_INLINE Doubles<N> load_doubles(const std::byte* address) {
  if constexpr (std::is_same_v<Element, double> || N <= 2) {
    return load<double, Element, N>(address);
  } else {
    // g++ 12 would convert each half of the vector on its own.
    const auto floats = load<float, Element, N>(address);
#ifdef __AVX512F__
    if constexpr (N == 8)
      return bits_as<Doubles<N>>(_mm512_maskz_cvtps_pd(0xFF, bits_as<__m256>(floats)));
#endif
#ifdef __AVX2__
    if constexpr (N == 4) return bits_as<Doubles<N>>(_mm256_cvtps_pd(bits_as<__m128>(floats)));
#endif
  }
}

template <class V>
STREW_INLINE void write_upper_half(std::byte* address, V lanes) {
#ifdef __AVX2__
  write_at(address, _mm256_extractf128_pd(bits_as<__m256d>(lanes), 1));  // one instruction
#else
  write_at(address, __builtin_shufflevector(lanes, lanes, 2, 3));
#endif
}

/// Keeps g++ from turning an OR of masks into a blend, and from putting off the checks of an
/// unrolled loop until it runs out of registers.
template <int N>
STREW_INLINE Failures<N> opaque(Failures<N> failures) {
#if defined(__x86_64__)
  if constexpr (N > 1) asm("" : "+v"(failures));
#elif defined(__aarch64__)
  if constexpr (N > 1) asm("" : "+w"(failures));
#endif
  return failures;
}

/// Taking the larger term from a rounded sum is exact, so it gives back the smaller one only if the
/// sum was exact too.
template <int N>
STREW_INLINE Doubles<N> add_checked(Doubles<N> a, Doubles<N> b, Failures<N>& failures) {
  const Doubles<N> sum = a + b;
  const auto rounded = opaque<N>(sum - a != b) | opaque<N>(sum - b != a);
  failures = opaque<N>(failures | rounded);
  return sum;
}

/// The same for a finite `a`, in fewer instructions: it collects the bits that differ, of which
/// any but the sign means failure.
template <int N>
STREW_INLINE Doubles<N> add_noting_differences(Doubles<N> a, Doubles<N> b, Words<N>& differences) {
  const Doubles<N> sum = a + b;
  const auto note = [&](Doubles<N> found, Doubles<N> term) __attribute__((always_inline)) {
    differences |= bits_as<Words<N>>(found) ^ bits_as<Words<N>>(term);
    differences = bits_as<Words<N>>(opaque<N>(bits_as<Failures<N>>(differences)));
  };
  note(sum - a, b);
  note(sum - b, a);
  return sum;
}

/// What `sum`, the rounded `a + b`, lacks (Knuth's two-sum).
template <class V>
STREW_INLINE V rounding_error(V a, V b, V sum) {
  const V b_kept = sum - a;
  return (a - (sum - b_kept)) + (b - b_kept);
}

/// `N` sums of `Element`s. Each starts at -0, which adds nothing, and `high` stays -0 for as long
/// as every term is. In memory each is `high`, followed by `low` if the elements are doubles.
template <class Element, int N>
struct CheckedSum {
  static constexpr bool kHasLow = std::is_same_v<Element, double>;
  static constexpr std::int64_t kBytes = (kHasLow ? 2 : 1) * sizeof(double);

  Doubles<N> high;
  Doubles<N> low;

  STREW_INLINE static CheckedSum read(const std::byte* address) {
    const auto first = read_as<Doubles<N>>(address);
    if constexpr (!kHasLow) {
      return {first, Doubles<N>{}};
    } else {
      const auto second = read_as<Doubles<N>>(address + sizeof(first));
      if constexpr (N == 1) {
        return {first, second};
      } else {
        return unzip(first, second, std::make_integer_sequence<int, N>{});
      }
    }
  }

  STREW_INLINE void write(std::byte* address) const {
    if constexpr (!kHasLow) {
      write_at(address, high);
    } else if constexpr (N == 1) {
      write_at(address, high);
      write_at(address + sizeof(high), low);
    } else {
      write_at(address, zip<0>(std::make_integer_sequence<int, N>{}));
      write_at(address + sizeof(high), zip<N / 2>(std::make_integer_sequence<int, N>{}));
    }
  }

  /// The sums at `N` addresses, for `N` up to 4.
  STREW_INLINE static CheckedSum read(std::byte* const (&addresses)[N]) {
    if constexpr (!kHasLow) {
      return {make_lanes<double, N>([&](int lane) { return read_as<double>(addresses[lane]); }),
              Doubles<N>{}};
    } else {
      const auto pair = [&](int lane) { return read_as<Doubles<2>>(addresses[lane]); };
      if constexpr (N == 2) {
        return unzip(pair(0), pair(1), std::make_integer_sequence<int, N>{});
      } else {
        const auto even = __builtin_shufflevector(pair(0), pair(2), 0, 1, 2, 3);
        const auto odd = __builtin_shufflevector(pair(1), pair(3), 0, 1, 2, 3);
        return {__builtin_shufflevector(even, odd, 0, 4, 2, 6),
                __builtin_shufflevector(even, odd, 1, 5, 3, 7)};
      }
    }
  }

  STREW_INLINE void write(std::byte* const (&addresses)[N]) const {
    if constexpr (!kHasLow) {
#pragma GCC unroll 4
      for (int lane = 0; lane < N; ++lane) write_at(addresses[lane], double{high[lane]});
    } else if constexpr (N == 2) {
      write_at(addresses[0], __builtin_shufflevector(high, low, 0, 2));
      write_at(addresses[1], __builtin_shufflevector(high, low, 1, 3));
    } else {
      const auto even = __builtin_shufflevector(high, low, 0, 4, 2, 6);
      const auto odd = __builtin_shufflevector(high, low, 1, 5, 3, 7);
      write_at(addresses[0], __builtin_shufflevector(even, even, 0, 1));
      write_at(addresses[1], __builtin_shufflevector(odd, odd, 0, 1));
      write_upper_half(addresses[2], even);
      write_upper_half(addresses[3], odd);
    }
  }

  template <class Evidence>
  STREW_INLINE void add(Doubles<N> term, Evidence& evidence) {
    const auto add_exactly = [&](Doubles<N> a, Doubles<N> b) __attribute__((always_inline)) {
      if constexpr (std::is_same_v<Evidence, Words<N>>) {
        return add_noting_differences<N>(a, b, evidence);
      } else {
        return add_checked<N>(a, b, evidence);
      }
    };
    if constexpr (kHasLow) {
      const Doubles<N> sum = high + term;
      low = add_exactly(low, rounding_error(high, term, sum));
      high = sum;
    } else {
      high = add_exactly(high, term);
    }
  }

  /// Marks the lanes that are not -0, and so have had a term that matters.
  [[nodiscard]] STREW_INLINE Failures<N> busy() const {
    return bits_as<Words<N>>(high) != bits_as<std::uint64_t>(-0.0);
  }

  STREW_INLINE void add(const CheckedSum& other, Failures<N>& failures) {
    if (!any<N>(other.busy())) return;
    if (!any<N>(busy())) {
      *this = other;
      return;
    }
    if constexpr (kHasLow) low = add_checked<N>(low, other.low, failures);
    add(other.high, failures);
  }

  /// The nearest double.
  [[nodiscard]] STREW_INLINE Doubles<N> total() const {
    if constexpr (kHasLow) {
      return high - (0.0 - low);  // a `low` of either zero leaves the sign of `high`
    } else {
      return high;
    }
  }

  /// A double that rounds to `Element` as the sum over `count` does.
  ///
  /// Rounding twice is safe here. A tie has few digits and so has `count`, which makes their
  /// product a double; any other double is too far from that for its quotient to round to the tie.
  [[nodiscard]] STREW_INLINE Doubles<N> mean(std::int64_t count, Failures<N>& failures) const {
    if (count >= 1 << 26) failures = ~Failures<N>{};
    const auto divisor = static_cast<double>(count);
    const Doubles<N> sum = total();
    const Doubles<N> quotient = sum / divisor;
    if constexpr (kHasLow) {
      // Each half of the quotient has an exact product, so the remainder is exact but for
      // underflow.
      const auto head = bits_as<Doubles<N>>(bits_as<Words<N>>(quotient) >> 27U << 27U);
      const Doubles<N> remainder = (sum - head * divisor) - (quotient - head) * divisor;
      failures |= (sum != 0) & (sum < 0x1p-900) & (sum > -0x1p-900);
      const Doubles<N> rest = add_checked<N>(remainder, rounding_error(high, low, sum), failures);
      return quotient - (0.0 - rest) / divisor;
    } else {
      return quotient;
    }
  }

 private:
  template <int... I>
  STREW_INLINE static CheckedSum unzip(Doubles<N> first, Doubles<N> second,
                                       std::integer_sequence<int, I...> /*lanes*/) {
    return {__builtin_shufflevector(first, second, (2 * I)...),
            __builtin_shufflevector(first, second, (2 * I + 1)...)};
  }

  template <int First, int... I>
  [[nodiscard]] STREW_INLINE Doubles<N> zip(std::integer_sequence<int, I...> /*lanes*/) const {
    return __builtin_shufflevector(high, low, (First + I / 2 + I % 2 * N)...);
  }
};

/// Writes doubles as `Element`s, with a single rounding.
template <class Element, int N>
STREW_INLINE void store_rounded(std::byte* address, Doubles<N> value) {
  if constexpr (kIs16BitFloat<Element>) {
    // Rounded to odd at 13 digits, a number passes through float unharmed.
    constexpr std::uint64_t kCut = (std::uint64_t{1} << 40U) - 1;
    const auto bits = bits_as<Words<N>>(value);
    const auto odd = bits_as<Doubles<N>>((bits | ((bits & kCut) + kCut)) & ~kCut);
    store<float, Element, N>(address, convert_lanes<float, double, N>(odd));
  } else {
    store<double, Element, N>(address, value);
  }
}

}  // namespace strew::cpu::STREW_ISA
