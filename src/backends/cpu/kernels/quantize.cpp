#include "backends/cpu/kernels/quantize.hpp"

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "spec/quantization.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace strew::cpu::STREW_ISA {
namespace {

constexpr std::int64_t kWidth = kLanes<float>;
using Floats = Lanes<float, kWidth>;
using Words = Lanes<std::uint32_t, kWidth>;
using Halves = Lanes<std::uint16_t, kWidth>;
using Shorts = Lanes<std::int16_t, 2 * kWidth>;
using Bytes = Lanes<std::uint8_t, kVectorBytes>;

// So many vectors of words narrow to one of bytes.
constexpr int kGroup = 4;

// `STREW_X86(packs_epi32, a, b)` is that instruction on whole vectors.
#if defined(__AVX512F__)
#define STREW_X86(name, a, b) _mm512_##name(bits_as<__m512i>(a), bits_as<__m512i>(b))
#elif defined(__AVX2__)
#define STREW_X86(name, a, b) _mm256_##name(bits_as<__m256i>(a), bits_as<__m256i>(b))
#elif defined(__SSE2__)
#define STREW_X86(name, a, b) _mm_##name(bits_as<__m128i>(a), bits_as<__m128i>(b))
#endif

// Halves the width of signed numbers, and saturates them. They are left in the order of the
// processor's instruction, which `store_in_order` undoes.
template <class Narrow, class Wide>
STREW_INLINE Narrow pack(Wide first, Wide second) {
  constexpr bool kToBytes = sizeof(Narrow{}[0]) == 1;
#if defined(STREW_X86)
  if constexpr (kToBytes) return bits_as<Narrow>(STREW_X86(packs_epi16, first, second));
  return bits_as<Narrow>(STREW_X86(packs_epi32, first, second));
#elif defined(__aarch64__)
  if constexpr (kToBytes) {
    return bits_as<Narrow>(
        vqmovn_high_s16(vqmovn_s16(bits_as<int16x8_t>(first)), bits_as<int16x8_t>(second)));
  }
  return bits_as<Narrow>(
      vqmovn_high_s32(vqmovn_s32(bits_as<int32x4_t>(first)), bits_as<int32x4_t>(second)));
#else
  constexpr int kCount = kToBytes ? 2 * kWidth : kWidth;
  constexpr int kMost = kToBytes ? INT8_MAX : INT16_MAX;
  Narrow narrow{};
  for (int i = 0; i < 2 * kCount; ++i) {
    const auto wide = static_cast<int>((i < kCount ? first : second)[i % kCount]);
    narrow[i] = greater(lesser(wide, kMost), -kMost - 1);
  }
  return narrow;
#endif
}

// `Float8::code_of` for two vectors.
template <class Format>
STREW_INLINE Shorts codes_of_sums(Words first, Words second) {
#ifdef STREW_X86
  // One instruction weighs and adds the two halves of each word.
  constexpr int kShift = Format::kDroppedBits - 16;
  const Words weights = Words{} + (0x10000U + (1U << kShift));
  const auto weighed =
      pack<Shorts>(STREW_X86(madd_epi16, first, weights), STREW_X86(madd_epi16, second, weights));
  return (weighed >> kShift) - std::int16_t{Format::kBias};
#else
  return pack<Shorts>(Format::code_of(first), Format::code_of(second));
#endif
}

// x86 narrows each 16 bytes of a vector apart.
STREW_INLINE void store_in_order(std::byte* codes, Bytes bytes) {
  const auto fours = bits_as<Words>(bytes);
#if defined(__AVX512F__)
  write_at(codes, __builtin_shufflevector(fours, fours, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3,
                                          7, 11, 15));
#elif defined(__AVX2__)
  write_at(codes, __builtin_shufflevector(fours, fours, 0, 4, 1, 5, 2, 6, 3, 7));
#else
  write_at(codes, fours);
#endif
}

STREW_INLINE bool has_nan(const Floats (&values)[kGroup]) {
#if defined(__AVX512F__)
  return (_mm512_cmp_ps_mask(values[0], values[1], _CMP_UNORD_Q) |
          _mm512_cmp_ps_mask(values[2], values[3], _CMP_UNORD_Q)) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_or_ps(_mm256_cmp_ps(values[0], values[1], _CMP_UNORD_Q),
                                         _mm256_cmp_ps(values[2], values[3], _CMP_UNORD_Q))) != 0;
#else
  const auto marks =
      bits_as<Lanes<std::uint64_t, 2> >((values[0] != values[0]) | (values[1] != values[1]) |
                                        (values[2] != values[2]) | (values[3] != values[3]));
  return (marks[0] | marks[1]) != 0;
#endif
}

// `quantize` of quotients that are no NaN.
template <DType Code>
STREW_INLINE Bytes codes_of(const Floats (&values)[kGroup]) {
  if constexpr (Code == DType::int8) {
    const auto nearest = [&](int k) { return nearest_small_integer<Words>(values[k]); };
    return pack<Bytes>(pack<Shorts>(nearest(0), nearest(1)), pack<Shorts>(nearest(2), nearest(3)));
  } else {
    using Format = Float8<Code>;
    const auto sum = [&](int k) { return Format::template rounded<Words>(values[k]); };
    const auto bits = [&](int k) { return bits_as<Words>(values[k]); };
    const auto codes =
        pack<Bytes>(codes_of_sums<Format>(sum(0), sum(1)), codes_of_sums<Format>(sum(2), sum(3)));
    const auto signs = pack<Bytes>(pack<Shorts>(bits(0), bits(1)), pack<Shorts>(bits(2), bits(3)));
    return lesser(codes, Bytes{} + Format::kLargestCode) | (signs & 0x80);
  }
}

// The values of `kWidth` codes.
template <DType Code>
STREW_INLINE Floats values_of(const std::byte* codes) {
  // g++ 12 would widen the bytes in pieces.
#if defined(__AVX512F__)
  const auto wide = bits_as<Halves>(_mm256_cvtepu8_epi16(read_as<__m128i>(codes)));
#elif defined(__AVX2__)
  const auto wide =
      bits_as<Halves>(_mm_cvtepu8_epi16(_mm_cvtsi64_si128(read_as<std::int64_t>(codes))));
#else
  const Halves wide = convert_lanes<std::uint16_t, std::uint8_t, kWidth>(
      read_as<Lanes<std::uint8_t, kWidth> >(codes));
#endif
  if constexpr (Code == DType::int8) {
    const auto biased = convert_lanes<std::int32_t, std::uint16_t, kWidth>(wide ^ 0x80);
    return convert_lanes<float, std::int32_t, kWidth>(biased - 128);
  } else {
    return widen<Half, kWidth>(float8_to_half<Code>(wide)) * kHalfFactor<Code>;
  }
}

// Reads a `RowOperand` without a branch.
template <bool IsUniform>
class OperandLanes {
 public:
  explicit OperandLanes(RowOperand operand)
      : first_(IsUniform || operand.varies ? operand.first
                                           : reinterpret_cast<const std::byte*>(repeated_)),
        stride_(operand.varies ? sizeof(float) : 0) {
    for (Floats& lanes : repeated_) lanes = splat<kWidth>(read_as<float>(operand.first));
  }

  [[nodiscard]] STREW_INLINE float one(std::int64_t i) const {
    return IsUniform ? repeated_[0][0] : read_as<float>(first_ + i * stride_);
  }

  /// Vector `k` of the group that begins at element `i`.
  [[nodiscard]] STREW_INLINE Floats lanes(std::int64_t i, int k) const {
    return IsUniform ? repeated_[0] : read_as<Floats>(first_ + i * stride_ + k * sizeof(Floats));
  }

 private:
  Floats repeated_[kGroup];
  const std::byte* first_;
  std::int64_t stride_;
};

// `IsUniform` says that the row has one scale and no zero point.
template <DType Code, class Real, bool IsUniform>
void write_codes(const QuantizedRow& given) {
  const QuantizedRow row = given;  // a copy, which no store through a byte pointer can change
  const OperandLanes<IsUniform> scale(row.scale);
  const OperandLanes<IsUniform> zero_point(row.zero_point);
  const auto one_by_one = [&](std::int64_t i, std::int64_t end) {
    for (; i < end; ++i) {
      row.codes[i] = quantize<Code>(load<float, Real, 1>(row.reals + i * sizeof(Real)),
                                    scale.one(i), zero_point.one(i));
    }
  };
  const auto divide = [&](Floats(&values)[kGroup], std::int64_t i) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int k = 0; k < kGroup; ++k) {
      const auto reals = load<float, Real, kWidth>(row.reals + (i + k * kWidth) * sizeof(Real));
      values[k] = quotient(reals, scale.lanes(i, k),
                           IsUniform ? splat<kWidth>(kNoZeroPoint) : zero_point.lanes(i, k));
    }
  };
  const std::int64_t whole = row.count / kVectorBytes * kVectorBytes;
  Floats next[kGroup];
  if (whole > 0) divide(next, 0);
  for (std::int64_t i = 0; i < whole; i += kVectorBytes) {
    __builtin_prefetch(row.later_codes + i, 1);
    prefetch_sequence(row.reals + i * sizeof(Real));
    const Floats values[kGroup] = {next[0], next[1], next[2], next[3]};
    // The divisions run one group ahead, so that no other instruction waits for them.
    if (i + kVectorBytes < whole) divide(next, i + kVectorBytes);
    store_in_order(row.codes + i, codes_of<Code>(values));
    if (has_nan(values)) [[unlikely]]
      one_by_one(i, i + kVectorBytes);
  }
  one_by_one(whole, row.count);
}

template <DType Code, class Real>
void write_any_codes(const QuantizedRow& row) {
  const bool is_uniform =
      !row.scale.varies && !row.zero_point.varies &&
      read_as<std::uint32_t>(row.zero_point.first) == bits_as<std::uint32_t>(kNoZeroPoint);
  is_uniform ? write_codes<Code, Real, true>(row) : write_codes<Code, Real, false>(row);
}

template <DType Code, class Real>
void write_reals(const QuantizedRow& given) {
  const QuantizedRow row = given;
  const OperandLanes<false> scale(row.scale);
  std::int64_t i = 0;
  for (; i + kWidth <= row.count; i += kWidth) {
    __builtin_prefetch(row.later_codes + i);
    store<float, Real, kWidth>(row.reals + i * sizeof(Real),
                               product(values_of<Code>(row.codes + i), scale.lanes(i, 0)));
  }
  for (; i < row.count; ++i) {
    store<float, Real, 1>(row.reals + i * sizeof(Real),
                          dequantize<Code>(row.codes[i], scale.one(i)));
  }
}

template <DType Code>
QuantizeKernel kernel_for(bool writes_codes, DType reals) {
  const auto of = [=]<class Real>(Real) -> QuantizeKernel {
    return writes_codes ? write_any_codes<Code, Real> : write_reals<Code, Real>;
  };
  if (reals == DType::float32) return of(float{});
  return reals == DType::float16 ? of(Half{}) : of(BFloat16{});
}

}  // namespace

QuantizeKernel find_quantize_kernel(bool writes_codes, DType codes, DType reals) {
  if (codes == DType::int8) return kernel_for<DType::int8>(writes_codes, reals);
  return codes == DType::float8_e5m2 ? kernel_for<DType::float8_e5m2>(writes_codes, reals)
                                     : kernel_for<DType::float8_e4m3fn>(writes_codes, reals);
}

}  // namespace strew::cpu::STREW_ISA
