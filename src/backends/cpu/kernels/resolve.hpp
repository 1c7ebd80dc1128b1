#pragma once

#include "backends/cpu/kernels/integer_types.hpp"
#include "backends/cpu/kernels/numbers.hpp"
#include "backends/cpu/kernels/tuples.hpp"

// The index kernels.

namespace strew::cpu::STREW_ISA {

inline void write_ramp(std::int64_t* numbers, std::int64_t count, Ramp ramp) {
  std::int64_t i = 0;
  const Number stride = static_cast<Number>(ramp.stride) * kNumbers;
  for (Numbers lanes = first_lanes(ramp); i + kNumbers <= count; i += kNumbers, lanes += stride) {
    write_at(numbers + i, lanes);
  }
  for (; i < count; ++i) numbers[i] = ramp.first + i * ramp.stride;
}

inline void unpack(std::int64_t* numbers, const Number* words, std::int64_t count, Field field,
                   Ramp ramp) {
  const auto first = static_cast<Number>(ramp.first);
  std::int64_t i = 0;
  for (; ramp.stride == 1 && i + kNumbers <= count; i += kNumbers) {
    prefetch_line(reinterpret_cast<const std::byte*>(words + i) + kBytesAhead);
    write_at(numbers + i, first + (read_as<Numbers>(words + i) >> field.shift & field.mask));
  }
  for (; i < count; ++i)
    numbers[i] =
        static_cast<std::int64_t>(first + (words[i] >> field.shift & field.mask) * ramp.stride);
}

// Adds one component to the dst rows, or to `ramp` if it is the first, as if every index were a
// start in range. Returns whether that is so.
template <class Index, bool First>
bool add_if_plain(std::int64_t* dst_rows, std::int64_t count, Ramp ramp, const IndexSpan span) {
  const auto last = static_cast<Number>(span.last);
  const auto dst_row_stride = static_cast<Number>(span.dst_row_stride);
  Number odd = 0;
  std::int64_t i = 0;
  if (span.stride == sizeof(Index) && count >= kNumbers) {
    Numbers odd_lanes{};
    Numbers ramp_lanes = first_lanes(ramp);
    const Number ramp_stride = static_cast<Number>(ramp.stride) * kNumbers;
    const auto add_lanes = [&](auto scale) {
      for (; i + kNumbers <= count; i += kNumbers, ramp_lanes += ramp_stride) {
        prefetch_line(span.data + i * sizeof(Index) + kBytesAhead);
        const Numbers start = load<Number, Index, kNumbers>(span.data + i * sizeof(Index));
        odd_lanes |= start | (last - start);
        write_at(dst_rows + i,
                 (First ? ramp_lanes : read_as<Numbers>(dst_rows + i)) + scale(start));
      }
    };
    if (dst_row_stride == 1) {
      add_lanes([](Numbers start) { return start; });
    } else {
      add_lanes([dst_row_stride](Numbers start) { return start * dst_row_stride; });
    }
    if (any_sign(odd_lanes)) return false;
  }
  for (; i < count; ++i) {
    const Number start = load<Number, Index, 1>(span.data + i * span.stride);
    odd |= start | (last - start);
    dst_rows[i] = static_cast<std::int64_t>((First ? ramp.first + i * ramp.stride : dst_rows[i]) +
                                            start * dst_row_stride);
  }
  return (odd & kSignBit) == 0;
}

// Adds one component to the dst rows, counting negative indices from the end where that is the
// rule, and sets the sign bit of the dst rows that are still out of range. Returns whether any is
// set.
template <class Index>
bool add_marking(std::int64_t* dst_rows, std::int64_t count, const IndexSpan span) {
  const Number wrap = std::is_signed_v<Index> ? span.wrap : 0;
  Number marks = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Number start = from_end(load<Number, Index, 1>(span.data + i * span.stride), wrap);
    const auto dst_row = static_cast<Number>(dst_rows[i]);
    const Number mark = (dst_row | start | (span.last - start)) & kSignBit;
    dst_rows[i] = static_cast<std::int64_t>((dst_row + start * span.dst_row_stride) | mark);
    marks |= mark;
  }
  return marks != 0;
}

STREW_INLINE bool is_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64;
}

template <class Index>
std::int64_t count_plain_as(const IndexSpan span, std::int64_t count) {
  constexpr std::int64_t kGroup = 16 * std::int64_t{kNumbers};
  const auto last = static_cast<Number>(span.last);
  const auto first = static_cast<Number>(span.first);
  std::int64_t i = 0;
  for (; span.stride == sizeof(Index) && i + kGroup <= count; i += kGroup) {
    Numbers odd_lanes{};
#pragma GCC unroll 16
    for (std::int64_t j = 0; j < kGroup; j += kNumbers) {
      if (j * sizeof(Index) % kLineBytes == 0)
        prefetch_line(span.data + (i + j) * sizeof(Index) + kBytesAhead);
      const Numbers start = load<Number, Index, kNumbers>(span.data + (i + j) * sizeof(Index));
      odd_lanes |= (start - first) | (last - start);
    }
    if (any_sign(odd_lanes)) return i;
  }
  for (; i < count; ++i) {
    const Number start = load<Number, Index, 1>(span.data + i * span.stride);
    if ((((start - first) | (last - start)) & kSignBit) != 0) break;
  }
  return i;
}

inline std::int64_t count_plain(const IndexSpan& component, std::int64_t count) {
  if (is_float(component.dtype)) return 0;
  return with_integer_type(
      component.dtype, [&]<class Index>(Index) { return count_plain_as<Index>(component, count); });
}

// `count` is at least `kNumbers`.
template <class Reader>
bool resolve_tuples_if_plain(std::int64_t* dst_rows, std::int64_t count, Ramp ramp,
                             const IndexSpan* components) {
  const Reader tuples(components);
  const Numbers first = first_lanes(ramp);
  const auto ramp_stride = static_cast<Number>(ramp.stride);
  const std::int64_t last = count - kNumbers;
  Numbers odd_lanes{};
  Numbers ramp_lanes = first;
  for (std::int64_t i = 0; i < last; i += kNumbers, ramp_lanes += ramp_stride * kNumbers) {
    tuples.template prefetch<kNumbers>(i);
    write_at(dst_rows + i, ramp_lanes + tuples.read(i, odd_lanes));
  }
  // The last vector may repeat some steps.
  write_at(dst_rows + last, first + ramp_stride * last + tuples.read(last, odd_lanes));
  return !any_sign(odd_lanes);
}

// Writes the dst rows as if every index were a start in range, and returns whether that is so.
inline bool resolve_if_plain(std::int64_t* dst_rows, std::int64_t count, Ramp ramp,
                             const IndexSpan* components, int depth) {
  decltype(&resolve_tuples_if_plain<TupleReader<std::int64_t, 2, true>>) in_lanes = nullptr;
  with_tuple_reader(components, depth,
                    [&]<class Reader>() { in_lanes = resolve_tuples_if_plain<Reader>; });
  if (in_lanes != nullptr && count >= kNumbers) return in_lanes(dst_rows, count, ramp, components);
  bool plain = depth > 0;
  for (int c = 0; plain && c < depth; ++c) {
    plain = with_integer_type(components[c].dtype, [&]<class Index>(Index) {
      return c == 0 ? add_if_plain<Index, true>(dst_rows, count, ramp, components[c])
                    : add_if_plain<Index, false>(dst_rows, count, ramp, components[c]);
    });
  }
  return plain;
}

inline bool resolve(std::int64_t* dst_rows, std::int64_t count, Ramp ramp,
                    const IndexSpan* components, int depth) {
  for (int c = 0; c < depth; ++c) {
    if (!is_float(components[c].dtype)) continue;
    write_ramp(dst_rows, count, {-1, 0});
    return true;
  }
  if (resolve_if_plain(dst_rows, count, ramp, components, depth)) return false;

  write_ramp(dst_rows, count, ramp);
  bool marked = false;
  for (int c = 0; c < depth; ++c) {
    marked = with_integer_type(components[c].dtype, [&]<class Index>(Index) {
      return add_marking<Index>(dst_rows, count, components[c]);
    });
  }
  return marked;
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// For each set of 64-bit lanes, the 32-bit lanes that move them to the front.
struct Compactions {
  alignas(32) std::int32_t lanes[16][8] = {};

  constexpr Compactions() {
    for (int set = 0; set < 16; ++set) {
      for (int lane = 0, kept = 0; lane < 8; ++lane) {
        if ((set >> (lane / 2) & 1) != 0) lanes[set][kept++] = lane;
      }
    }
  }
};
constexpr Compactions kCompactions;
#endif

// Free of branches: with two threads, each keeps an unpredictable half. A store reaches no further
// than the entries just read, so it works in place.
inline std::int64_t keep(std::int64_t* dst_rows, std::int64_t* src_rows, std::int64_t count,
                         std::int64_t first, std::int64_t end) {
  const Number size = static_cast<Number>(end) - first;
  std::int64_t kept = 0;
  std::int64_t i = 0;
#if defined(__AVX512F__)
  for (; i + kNumbers <= count; i += kNumbers) {
    const __m512i dst_row = _mm512_loadu_si512(dst_rows + i);
    const __m512i src_row = _mm512_loadu_si512(src_rows + i);
    const __mmask8 wanted =
        _mm512_cmplt_epu64_mask(_mm512_sub_epi64(dst_row, _mm512_set1_epi64(first)),
                                _mm512_set1_epi64(static_cast<std::int64_t>(size)));
    _mm512_storeu_si512(dst_rows + kept, _mm512_maskz_compress_epi64(wanted, dst_row));
    _mm512_storeu_si512(src_rows + kept, _mm512_maskz_compress_epi64(wanted, src_row));
    kept += __builtin_popcount(wanted);
  }
#elif defined(__AVX2__)
  for (; i + kNumbers <= count; i += kNumbers) {
    const auto dst_row = read_as<Numbers>(dst_rows + i);
    const auto src_row = read_as<__m256i>(src_rows + i);
    const Numbers offset = dst_row - static_cast<Number>(first);
    const int wanted = _mm256_movemask_pd(bits_as<__m256d>(~(offset | (size - 1 - offset))));
    const auto order = read_as<__m256i>(kCompactions.lanes[wanted]);
    write_at(dst_rows + kept, _mm256_permutevar8x32_epi32(bits_as<__m256i>(dst_row), order));
    write_at(src_rows + kept, _mm256_permutevar8x32_epi32(src_row, order));
    kept += __builtin_popcount(wanted);
  }
#endif
  for (; i < count; ++i) {
    const std::int64_t dst_row = dst_rows[i];
    dst_rows[kept] = dst_row;
    src_rows[kept] = src_rows[i];
    kept += static_cast<Number>(dst_row) - first < size ? 1 : 0;
  }
  return kept;
}

template <class Index>
std::int64_t largest(const std::byte* indices, std::int64_t count) {
  constexpr std::int64_t kWidth = kLanes<Index>;
  constexpr std::int64_t kLine = kLineBytes / sizeof(Index);
  const IntegerExtreme<true> max;
  const std::int64_t length = count / kStretchesAtOnce / kLine * kLine;
  Lanes<Index, kWidth> each[kStretchesAtOnce];
#pragma GCC unroll 4
  for (auto& lanes : each) lanes = splat<kWidth>(Index{-1});
  for (std::int64_t i = 0; i < length; i += kLine) {
#pragma GCC unroll 4
    for (int s = 0; s < kStretchesAtOnce; ++s) {
      const std::byte* line = indices + (s * length + i) * sizeof(Index);
      __builtin_prefetch(line + kStretchBytesAhead);
      auto lanes = load<Index, Index, kWidth>(line);
#pragma GCC unroll 4
      for (std::int64_t at = kVectorBytes; at < kLineBytes; at += kVectorBytes)
        lanes = max(lanes, load<Index, Index, kWidth>(line + at));
      each[s] = max(each[s], lanes);
    }
  }
  auto lanes = each[0];
#pragma GCC unroll 4
  for (const auto& other : each) lanes = max(lanes, other);
  Index found = -1;
  for (int lane = 0; lane < kWidth; ++lane) found = max(found, Index{lanes[lane]});
  for (std::int64_t i = kStretchesAtOnce * length; i < count; ++i)
    found = max(found, load<Index, Index, 1>(indices + i * sizeof(Index)));
  return found;
}

}  // namespace strew::cpu::STREW_ISA
