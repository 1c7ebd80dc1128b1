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

/// Resolves tuples of `Depth` indices that lie one after another, as in an array [steps, Depth].
template <class Index, int Depth>
class PackedTuples {
 public:
  /// Writes the dst rows as if every index were a start in range, and returns whether that is so.
  /// `count` is at least `kNumbers`.
  static bool resolve_if_plain(std::int64_t* dst_rows, std::int64_t count, Ramp ramp,
                               const IndexSpan* components) {
    Numbers lasts[Depth];
    Numbers strides[Depth];
    for (int c = 0; c < Depth; ++c) {
      lasts[c] = splat<kNumbers>(static_cast<Number>(components[c].last));
      strides[c] = splat<kNumbers>(static_cast<Number>(components[c].dst_row_stride));
    }
    const std::byte* const data = components[0].data;
    Numbers odd_lanes{};
    const auto resolve_lanes = [&](std::int64_t i, Numbers rows) __attribute__((always_inline)) {
      const std::byte* tuples = data + i * kTupleBytes;
#pragma GCC unroll 4
      for (std::int64_t byte = 0; byte < kNumbers * kTupleBytes; byte += kLineBytes)
        prefetch_line(tuples + byte + kBytesAhead);
      [&]<int... C>(std::integer_sequence<int, C...>) __attribute__((always_inline)) {
        const Numbers starts[] = {component<C>(tuples)...};
        odd_lanes |= ((starts[C] | (lasts[C] - starts[C])) | ...);
        write_at(dst_rows + i, (rows + ... + small_product(starts[C], strides[C])));
      }(std::make_integer_sequence<int, Depth>{});
    };
    const Numbers ramp_start = first_lanes(ramp);
    const auto ramp_stride = static_cast<Number>(ramp.stride);
    const std::int64_t last = count - kNumbers;
    Numbers ramp_lanes = ramp_start;
    for (std::int64_t i = 0; i < last; i += kNumbers, ramp_lanes += ramp_stride * kNumbers)
      resolve_lanes(i, ramp_lanes);
    resolve_lanes(last, ramp_start + ramp_stride * last);  // may repeat some steps
    return !any_sign(odd_lanes);
  }

 private:
  static constexpr std::int64_t kTupleBytes = Depth * sizeof(Index);

  // Component `C` of `kNumbers` tuples, picked from the `Depth` vectors that they fill. A negative
  // int32 may come out as a large start, which is as far out of range.
  template <int C>
  STREW_INLINE static Numbers component(const std::byte* tuples) {
    if constexpr (kTupleBytes == sizeof(Number)) {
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
};

using TupleResolver = bool (*)(std::int64_t*, std::int64_t, Ramp, const IndexSpan*);

// Null unless the components are packed, and their starts and strides below 2^31.
template <class Index>
TupleResolver packed_resolver(const IndexSpan* components, int depth, DType dtype) {
  constexpr std::int64_t kSize = sizeof(Index);
  for (int c = 0; c < depth; ++c) {
    const IndexSpan& span = components[c];
    if (span.dtype != dtype || span.stride != depth * kSize ||
        span.data != components[0].data + c * kSize ||
        static_cast<Number>(span.last | span.dst_row_stride) > INT32_MAX)
      return nullptr;
  }
  if (depth == 2) return PackedTuples<Index, 2>::resolve_if_plain;
  if (depth == 3) return PackedTuples<Index, 3>::resolve_if_plain;
  return depth == 4 ? PackedTuples<Index, 4>::resolve_if_plain : nullptr;
}

}  // namespace strew::cpu::STREW_ISA
