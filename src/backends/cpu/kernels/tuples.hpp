#pragma once

#include <utility>

#include "backends/cpu/kernels/numbers.hpp"

namespace strew::cpu::STREW_ISA {

// The product of numbers below 2^32, which takes x86 one instruction in place of several.
STREW_INLINE Numbers small_product(Numbers a, Numbers b) {
#if defined(__AVX512F__)
  return bits_as<Numbers>(_mm512_maskz_mul_epu32(0xFF, bits_as<__m512i>(a), bits_as<__m512i>(b)));
#elif defined(__AVX2__)
  return bits_as<Numbers>(_mm256_mul_epu32(bits_as<__m256i>(a), bits_as<__m256i>(b)));
#else
  return a * b;
#endif
}

/// Reads `kNumbers` index tuples at a time. They are *packed*, as in an array [steps, Depth], or
/// else each component has a contiguous array.
template <class Index, int Depth, bool Packed>
class TupleReader {
 public:
  static constexpr int kDepth = Depth;
  static constexpr bool kIsPacked = Packed;

  STREW_INLINE explicit TupleReader(const IndexSpan* components) {
#pragma GCC unroll 4
    for (int c = 0; c < Depth; ++c) {
      data_[c] = components[Packed ? 0 : c].data;
      lasts_[c] = splat<kNumbers>(static_cast<Number>(components[c].last));
      strides_[c] = splat<kNumbers>(static_cast<Number>(components[c].dst_row_stride));
    }
  }

  /// What the tuples from `step` on add to their dst rows, if every index is a start in range. One
  /// that is not sets a sign bit in `odd_lanes`.
  STREW_INLINE Numbers read(std::int64_t step, Numbers& odd_lanes) const {
    return read(step, odd_lanes, std::make_integer_sequence<int, Depth>{});
  }

  /// To be called every `Steps` steps.
  template <int Steps>
  STREW_INLINE void prefetch(std::int64_t step) const {
#pragma GCC unroll 4
    for (int c = 0; c < (Packed ? 1 : Depth); ++c) {
#pragma GCC unroll 4
      for (std::int64_t byte = 0; byte < Steps * kStride; byte += kLineBytes)
        __builtin_prefetch(data_[c] + step * kStride + byte + kScanBytesAhead);
    }
  }

 private:
  static constexpr std::int64_t kTupleBytes = Depth * sizeof(Index);
  static constexpr std::int64_t kStride = Packed ? kTupleBytes : sizeof(Index);

  template <int... C>
  STREW_INLINE Numbers read(std::int64_t step, Numbers& odd_lanes,
                            std::integer_sequence<int, C...> /*components*/) const {
    const Numbers starts[] = {component<C>(data_[Packed ? 0 : C] + step * kStride)...};
    odd_lanes |= ((starts[C] | (lasts_[C] - starts[C])) | ...);
    return (small_product(starts[C], strides_[C]) + ...);
  }

  // Component `C` of `kNumbers` tuples. Packed ones fill `Depth` vectors, to be picked from. A
  // negative int32 may come out as a large start, which is as far out of range.
  template <int C>
  STREW_INLINE static Numbers component(const std::byte* tuples) {
    if constexpr (!Packed) {
      return load<Number, Index, kNumbers>(tuples);
    } else if constexpr (kTupleBytes == sizeof(Number)) {
      const auto pairs = read_as<Numbers>(tuples);
      return C == 0 ? pairs & UINT32_MAX : pairs >> 32U;
    } else {
      return pick<C, 1>(load<Number, Index, kNumbers>(tuples), tuples,
                        std::make_integer_sequence<int, kNumbers>{});
    }
  }

  // Adds what vector `V` and the later ones hold to the lanes picked so far, or to vector 0.
  template <int C, int V, int... Lane>
  STREW_INLINE static Numbers pick(Numbers picked, const std::byte* tuples,
                                   std::integer_sequence<int, Lane...> lanes) {
    const Numbers next = load<Number, Index, kNumbers>(tuples + V * kNumbers * sizeof(Index));
    picked = __builtin_shufflevector(picked, next, source_lane(Lane * Depth + C, Lane, V)...);
    if constexpr (V + 1 < Depth) picked = pick<C, V + 1>(picked, tuples, lanes);
    return picked;
  }

  // Where `pick` finds, for `lane`, the index at `position`; -1 if a later vector has it.
  static consteval int source_lane(int position, int lane, int vector) {
    if (position / kNumbers > vector) return -1;
    if (position / kNumbers == vector) return kNumbers + position % kNumbers;
    return vector == 1 ? position : lane;
  }

  Numbers lasts_[Depth];
  Numbers strides_[Depth];
  const std::byte* data_[Depth];
};

template <class Index, class Visit>
STREW_INLINE void with_tuple_reader_of(const IndexSpan* components, int depth, DType dtype,
                                       Visit visit) {
  constexpr std::int64_t kSize = sizeof(Index);
  bool packed = true;
  bool separate = true;
  for (int c = 0; c < depth; ++c) {
    const IndexSpan& span = components[c];
    if (span.dtype != dtype || static_cast<Number>(span.last | span.dst_row_stride) > INT32_MAX)
      return;
    packed = packed && span.stride == depth * kSize && span.data == components[0].data + c * kSize;
    separate = separate && span.stride == kSize;
  }
  if (packed && depth == 2) visit.template operator()<TupleReader<Index, 2, true>>();
  if (packed && depth == 3) visit.template operator()<TupleReader<Index, 3, true>>();
  if (packed && depth == 4) visit.template operator()<TupleReader<Index, 4, true>>();
  if (separate && depth == 2) visit.template operator()<TupleReader<Index, 2, false>>();
  if (separate && depth == 3) visit.template operator()<TupleReader<Index, 3, false>>();
}

/// Calls `visit<Reader>()` if some `TupleReader` suits the components. They must be all int32 or
/// all int64, with starts and strides from 0 up to 2^31.
template <class Visit>
STREW_INLINE void with_tuple_reader(const IndexSpan* components, int depth, Visit visit) {
  if (depth < 2) return;
  if (components[0].dtype == DType::int32) {
    with_tuple_reader_of<std::int32_t>(components, depth, DType::int32, visit);
  } else {
    with_tuple_reader_of<std::int64_t>(components, depth, DType::int64, visit);
  }
}

}  // namespace strew::cpu::STREW_ISA
