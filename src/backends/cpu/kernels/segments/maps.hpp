#pragma once

#include <limits>
#include <type_traits>

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/integer_types.hpp"
#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/segments/kernels.hpp"
#include "backends/cpu/kernels/segments/moves.hpp"
#include "spec/arithmetic.hpp"
#include "spec/statistic.hpp"

// The elementwise maps that turn data into terms, and states into results.

namespace strew::cpu::STREW_ISA::segment_kernels {

#define STREW_LANES(i) [=]<int N>(std::int64_t i) __attribute__((always_inline))

template <class T, int N>
STREW_INLINE Lanes<T, N> lanes_at(const std::byte* array, std::int64_t i) {
  return read_as<Lanes<T, N>>(array + i * sizeof(T));
}

// The first map over a block reads it from memory, and the next block follows.
template <class T>
STREW_INLINE void prefetch_after(const std::byte* array, std::int64_t i) {
  __builtin_prefetch(array + i * sizeof(T) + kScanBytesAhead);
}

/// Calls `body<N>(address, i)` on each `N` elements of listed rows, where i counts through them
/// all. A row's last lanes move back to end with it, so the result must lie elsewhere.
template <class T, int N, class Body>
STREW_INLINE void in_rows(const ListedRows rows, Body body) {
  constexpr std::int64_t kSize = sizeof(T);
  const std::int64_t ahead = rows_ahead(rows.width * kSize);
  for (std::int64_t row = 0, i = 0; row < rows.count; ++row, i += rows.width) {
    const std::byte* from = rows.first + rows.rows[row] * rows.unit;
    const std::byte* later =
        rows.is_cold ? rows.first + rows.rows[row + ahead] * rows.unit : from + kScanBytesAhead;
    std::int64_t c = 0;
    for (; c + N <= rows.width; c += N) {
      __builtin_prefetch(later + c * kSize);
      body.template operator()<N>(from + c * kSize, i + c);
    }
    __builtin_prefetch(later + rows.width * kSize - 1);
    if (c > 0 && c < rows.width)
      body.template operator()<N>(from + (rows.width - N) * kSize, i + rows.width - N);
    for (std::int64_t one = 0; c == 0 && one < rows.width; ++one)
      body.template operator()<1>(from + one * kSize, i + one);
  }
}

template <class To, class From>
void widen_rows(std::byte* to, const ListedRows& from) {
  constexpr int kN = kLanes<To> < kLookupLanes ? kLanes<To> : kLookupLanes;
  in_rows<From, kN>(
      from, [=]<int N>(const std::byte* source, std::int64_t i) __attribute__((always_inline)) {
        if constexpr (std::is_same_v<To, double>) {
          write_at(to + i * sizeof(To), load_doubles<From, N>(source));
        } else {
          write_at(to + i * sizeof(To), load<To, From, N>(source));
        }
      });
}

inline RowMap widener(DType to, DType from) {
  if (to != DType::float32 && to != DType::float64) return nullptr;
  const bool doubles = to == DType::float64;
  if (from == DType::float16) return doubles ? widen_rows<double, Half> : widen_rows<float, Half>;
  if (from == DType::bfloat16)
    return doubles ? widen_rows<double, BFloat16> : widen_rows<float, BFloat16>;
  return from == DType::float32 && doubles ? widen_rows<double, float> : nullptr;
}

/// `From` is `bool` for bytes of which any but 0 is true.
template <class To, class From>
void convert_all(std::byte* to, const std::byte* from, std::int64_t count) {
  constexpr int kN = kVectorBytes / (sizeof(To) == 8 || sizeof(From) == 8 ? 8 : 4);
  in_lanes<kN>(
      count, STREW_LANES(i) {
        const std::byte* source = from + i * sizeof(From);
        std::byte* target = to + i * sizeof(To);
        prefetch_after<From>(from, i);
        if constexpr (std::is_same_v<From, bool>) {
          using Flags = Lanes<std::int32_t, N>;
          store<std::int32_t, To, N>(
              target, load<std::int32_t, std::uint8_t, N>(source) != 0 ? Flags{} + 1 : Flags{});
        } else if constexpr (std::is_same_v<From, double>) {
          store_rounded<To, N>(target, read_as<Doubles<N>>(source));

        } else {
          store<Computed<From>, To, N>(target, load<Computed<From>, From, N>(source));
        }
      });
}

template <class Visit>
STREW_INLINE UnaryMap with_real_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::boolean:
      return visit(bool{});
    case DType::float16:
      return visit(Half{});
    case DType::bfloat16:
      return visit(BFloat16{});
    case DType::float32:
      return visit(float{});
    case DType::float64:
      return visit(double{});
    default:
      return kIntegers.contains(dtype) ? with_integer_type(dtype, visit) : nullptr;
  }
}

template <class To, class From>
constexpr UnaryMap converter_of() {
  if constexpr (std::is_same_v<To, bool>) {
    return nullptr;
  } else if constexpr (std::is_integral_v<To>) {
    // Integers wrap, so the sign of the result's type does not matter.
    constexpr bool kFromState = std::is_signed_v<From> && sizeof(From) >= 4;
    if constexpr (std::is_integral_v<From> && (sizeof(To) >= 4 || kFromState))
      return convert_all<std::make_signed_t<To>, From>;
  } else if constexpr (std::is_integral_v<From> ? std::is_floating_point_v<To>
                                                : sizeof(To) < sizeof(From)) {
    return convert_all<To, From>;
  }
  return nullptr;
}

inline UnaryMap converter(DType to, DType from) {
  return with_real_type(to, [from]<class To>(To) {
    return with_real_type(from, []<class From>(From) { return converter_of<To, From>(); });
  });
}

/// `Bits` is the unsigned integer of the element's size.
template <class Bits>
struct Keys {
  using Key = std::conditional_t<sizeof(Bits) == 8, std::int64_t, std::int32_t>;
  using Word = std::make_unsigned_t<Key>;
  static constexpr int kShift = 8 * (sizeof(Key) - sizeof(Bits));

  template <int N>
  STREW_INLINE static Lanes<Word, N> mirrored(Lanes<Word, N> bits, Word magnitude) {
    if constexpr (sizeof(Key) == 4)
      return bits ^ (bits_as<Lanes<Word, N>>(bits_as<Lanes<Key, N>>(bits) >> 31) & magnitude);
    return bits_as<Lanes<Key, N>>(bits) < 0 ? bits ^ magnitude : bits;
  }

  template <int N>
  STREW_INLINE static Lanes<Word, N> key_of(const std::byte* source, const KeyRule& rule) {
    const Lanes<Word, N> bits =
        load<Word, Bits, N>(source) << kShift ^ static_cast<Word>(rule.flip);
    const Lanes<Word, N> key =
        mirrored<N>(bits, static_cast<Word>(rule.magnitude)) - static_cast<Word>(rule.offset);
    return bits_as<Lanes<Key, N>>(key) > static_cast<Key>(rule.top)
               ? splat<N>(static_cast<Word>(rule.nan))
               : key + static_cast<Word>(rule.gap);
  }

  /// A map from elements, in lanes of keys or alone, to their keys.
  struct Of {
    KeyRule rule;

    template <class V>
    STREW_INLINE V operator()(V elements) const {
      constexpr int kBytes = sizeof(V);
      return bits_as<V>(
          key_of<kLanes<Key, kBytes>>(reinterpret_cast<const std::byte*>(&elements), rule));
    }
  };

  static void encode(std::byte* to, const ListedRows& from, const KeyRule& given) {
    const KeyRule rule = given;
    const auto body = [=]<int N>(const std::byte* source, std::int64_t i)
                          __attribute__((always_inline)) {
                            write_at(to + i * sizeof(Key), key_of<N>(source, rule));
                          };
    if constexpr (kLanes<Key> > kLookupLanes) {
      if (from.width < kLanes<Key>) return in_rows<Bits, kLookupLanes>(from, body);
    }
    in_rows<Bits, kLanes<Key>>(from, body);
  }

  static void decode(std::byte* to, const std::byte* from, std::int64_t count,
                     const KeyRule& given) {
    const KeyRule rule = given;
    const Word offset = static_cast<Word>(rule.offset) - static_cast<Word>(rule.gap);
    in_lanes<kLanes<Key>>(
        count, STREW_LANES(i) {
          const auto bits =
              mirrored<N>(lanes_at<Word, N>(from, i) + offset, static_cast<Word>(rule.magnitude));
          store<Word, Bits, N>(to + i * sizeof(Bits),
                               (bits ^ static_cast<Word>(rule.flip)) >> kShift);
        });
  }
};

template <class Key>
void tie_zeros(std::byte* keys, std::int64_t count, std::int64_t given) {
  const auto zero = static_cast<Key>(given);
  in_lanes<kLanes<Key>>(
      count, STREW_LANES(i) {
        const auto key = lanes_at<Key, N>(keys, i);
        write_at(keys + i * sizeof(Key), key == zero - 1 ? splat<N>(zero) : key);
      });
}

template <int First, int N, int... I>
STREW_INLINE Lanes<std::int32_t, N> zip(Lanes<std::int32_t, N> low, Lanes<std::int32_t, N> high,
                                        std::integer_sequence<int, I...> /*lanes*/) {
  return __builtin_shufflevector(low, high, (First + I / 2 + I % 2 * N)...);
}

template <int N>
STREW_INLINE void write_ranks(std::byte* to, Lanes<std::int32_t, N> keys,
                              Lanes<std::int32_t, N> steps, bool has_gap) {
  constexpr std::make_integer_sequence<int, N> kEach;
  const Lanes<std::int32_t, N> low = keys == INT32_MIN ? ~steps & (has_gap ? 0 : -1) : ~steps;
  write_at(to, zip<0, N>(low, keys, kEach));
  write_at(to + sizeof(low), zip<N / 2, N>(low, keys, kEach));
}

// Each row may read and write up to a vector past its end.
template <int N = kLanes<std::int32_t>>
void rank(std::byte* to, const std::byte* keys, const std::uint32_t* steps, std::int64_t rows,
          std::int64_t width, bool has_gap) {
  if constexpr (N > 4) {
    if (width > 1 && width <= 4) return rank<4>(to, keys, steps, rows, width, has_gap);
  }
  using Words = Lanes<std::int32_t, N>;
  const auto write = [=](std::int64_t i, Words step) __attribute__((always_inline)) {
    write_ranks<N>(to + i * sizeof(std::int64_t), lanes_at<std::int32_t, N>(keys, i), step,
                   has_gap);
  };
  for (std::int64_t i = 0; width == 1 && i < rows; i += N) write(i, read_as<Words>(steps + i));
  for (std::int64_t row = 0; width > 1 && row < rows; ++row) {
    const Words step = splat<N>(static_cast<std::int32_t>(steps[row]));
    for (std::int64_t c = 0; c < width; c += N) write(row * width + c, step);
  }
}

inline void step_of_rank(std::byte* to, const std::byte* from, std::int64_t count) {
  in_lanes<kLanes<std::int64_t>>(
      count, STREW_LANES(i) {
        write_at(to + i * sizeof(std::int64_t), ~lanes_at<std::int64_t, N>(from, i) & UINT32_MAX);
      });
}

template <class Bits>
bool contains(const std::byte* from, std::int64_t count, std::uint64_t bits) {
  constexpr int kN = kLanes<Bits>;
  const auto wanted = static_cast<Bits>(bits);
  decltype(Lanes<Bits, kN>{} == wanted) hits{};
  std::int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kN <= count; i += kN) hits |= lanes_at<Bits, kN>(from, i) == wanted;
  bool found = any<kLanes<double>>(bits_as<Failures<kLanes<double>>>(hits) != 0);
  for (; i < count; ++i) found |= lanes_at<Bits, 1>(from, i) == wanted;
  return found;
}

template <class T, int N, class Mask>
STREW_INLINE void write_flags(std::byte* to, std::int64_t i, Mask mask) {
  using Signed = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  const Lanes<Signed, N> none{};
  store<Signed, std::int32_t, N>(to + i * sizeof(std::int32_t), mask ? none + 1 : none);
}

template <class Bits>
void differ(std::byte* to, const std::byte* a, const std::byte* b, std::int64_t count) {
  in_lanes<kLanes<Bits>>(
      count, STREW_LANES(i) {
        write_flags<Bits, N>(to, i, lanes_at<Bits, N>(a, i) != lanes_at<Bits, N>(b, i));
      });
}

template <class Float>
void is_number(std::byte* to, const std::byte* from, std::int64_t count) {
  in_lanes<kLanes<Float>>(
      count, STREW_LANES(i) {
        const auto value = lanes_at<Float, N>(from, i);
        write_flags<Float, N>(to, i, value == value);
      });
}

template <class Signed>
void choose(std::byte* to, const std::byte* flags, const std::byte* a, const std::byte* b,
            std::int64_t count) {
  in_lanes<kVectorBytes / (sizeof(Signed) == 8 ? 8 : 4)>(
      count, STREW_LANES(i) {
        const Lanes<std::int32_t, N> none{};
        const auto mask = convert_lanes<Signed, std::int32_t, N>(
            lanes_at<std::int32_t, N>(flags, i) != 0 ? ~none : none);
        write_at(to + i * sizeof(Signed),
                 static_cast<Lanes<Signed, N>>((lanes_at<Signed, N>(a, i) & mask) |
                                               (lanes_at<Signed, N>(b, i) & ~mask)));
      });
}

template <class Combine>
void combine_doubles(std::byte* to, const std::byte* a, const std::byte* b, std::int64_t count) {
  in_lanes<kLanes<double>>(
      count, STREW_LANES(i) {
        write_at(to + i * sizeof(double),
                 Combine{}(lanes_at<double, N>(a, i), lanes_at<double, N>(b, i)));
      });
}

// One count for each row. A row's last lanes move back to end with it.
inline void float_means(std::byte* to, const std::byte* sums, const std::uint32_t* counts,
                        std::int64_t rows, std::int64_t width) {
  constexpr int kN = kLanes<double> < 4 ? kLanes<double> : 4;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto count = static_cast<double>(counts[row]);
    const auto divide = [&](std::int64_t i) __attribute__((always_inline)) {
      store<double, float, kN>(to + i * sizeof(float), lanes_at<double, kN>(sums, i) / count);
    };
    const std::int64_t last = (row + 1) * width - kN;
    for (std::int64_t i = row * width; i < last; i += kN) divide(i);
    divide(last);
  }
}

inline void root(std::byte* to, const std::byte* from, std::int64_t count) {
  std::int64_t i = 0;
#ifdef __AVX2__
  for (; i + 4 <= count; i += 4)
    write_at(to + i * sizeof(double), _mm256_sqrt_pd(read_as<__m256d>(from + i * sizeof(double))));
#endif
  for (; i < count; ++i)
    write_at(to + i * sizeof(double), __builtin_sqrt(lanes_at<double, 1>(from, i)));
}

inline void variance(std::byte* to, const std::byte* squares, const std::byte* deviations,
                     const std::byte* counts, double ddof, std::int64_t count) {
  in_lanes<kLanes<double>>(
      count, STREW_LANES(i) {
        const auto n = lanes_at<double, N>(counts, i);
        const auto sum = lanes_at<double, N>(deviations, i);
        write_at(to + i * sizeof(double),
                 squares_about_mean(lanes_at<double, N>(squares, i), sum * (sum / n)) /
                     degrees_of_freedom(n, splat<N>(ddof)));
      });
}

#undef STREW_LANES

}  // namespace strew::cpu::STREW_ISA::segment_kernels
