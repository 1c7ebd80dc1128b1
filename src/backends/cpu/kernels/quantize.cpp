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
using Bytes = Lanes<std::uint8_t, kVectorBytes>;

// So many vectors of words narrow to one of bytes.
constexpr int kGroup = 4;

// Saturates each word, as a signed number, to a signed byte. The bytes are in the order in which
// the instructions leave them, which `store_in_order` undoes.
STREW_INLINE Bytes narrow_words(const Words (&words)[kGroup]) {
#if defined(__AVX512F__)
  const auto* all = reinterpret_cast<const __m512i*>(words);
  return bits_as<Bytes>(
      _mm512_packs_epi16(_mm512_packs_epi32(all[0], all[1]), _mm512_packs_epi32(all[2], all[3])));
#elif defined(__AVX2__)
  const auto* all = reinterpret_cast<const __m256i*>(words);
  return bits_as<Bytes>(
      _mm256_packs_epi16(_mm256_packs_epi32(all[0], all[1]), _mm256_packs_epi32(all[2], all[3])));
#elif defined(__SSE2__)
  const auto* all = reinterpret_cast<const __m128i*>(words);
  return bits_as<Bytes>(
      _mm_packs_epi16(_mm_packs_epi32(all[0], all[1]), _mm_packs_epi32(all[2], all[3])));
#elif defined(__aarch64__)
  const auto pair = [&](int i) {
    return vqmovn_high_s32(vqmovn_s32(bits_as<int32x4_t>(words[i])),
                           bits_as<int32x4_t>(words[i + 1]));
  };
  return bits_as<Bytes>(vqmovn_high_s16(vqmovn_s16(pair(0)), pair(2)));
#else
  Bytes bytes{};
  for (int i = 0; i < kVectorBytes; ++i)
    bytes[i] = greater(lesser(static_cast<int>(words[i / kWidth][i % kWidth]), 127), -128);
  return bytes;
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
  Words words[kGroup];
  Words signs[kGroup];
#pragma GCC unroll 4
  for (int k = 0; k < kGroup; ++k) {
    signs[k] = bits_as<Words>(values[k]);
    if constexpr (Code == DType::int8) {
      words[k] = nearest_small_integer<Words>(values[k]);
    } else {
      words[k] = float8_magnitude<Code, Words>(values[k]);
    }
  }
  if constexpr (Code == DType::int8) return narrow_words(words);
  return narrow_words(words) | (narrow_words(signs) & 0x80);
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
class OperandLanes {
 public:
  explicit OperandLanes(RowOperand operand)
      : first_(operand.varies ? operand.first : reinterpret_cast<const std::byte*>(repeated_)),
        stride_(operand.varies ? sizeof(float) : 0) {
    for (Floats& lanes : repeated_) lanes = splat<kWidth>(read_as<float>(operand.first));
  }

  /// Where the operands of up to `kVectorBytes` elements from `i` on lie.
  [[nodiscard]] STREW_INLINE const std::byte* at(std::int64_t i) const {
    return first_ + i * stride_;
  }

 private:
  Floats repeated_[kGroup];
  const std::byte* first_;
  std::int64_t stride_;
};

template <DType Code, class Real>
void write_codes(const QuantizedRow& given) {
  const QuantizedRow row = given;  // a copy, which no store through a byte pointer can change
  const OperandLanes scale(row.scale);
  const OperandLanes zero_point(row.zero_point);
  const auto one_by_one = [&](std::int64_t i, std::int64_t end) {
    for (; i < end; ++i) {
      row.codes[i] = quantize<Code>(load<float, Real, 1>(row.reals + i * sizeof(Real)),
                                    read_as<float>(scale.at(i)), read_as<float>(zero_point.at(i)));
    }
  };
  const auto divide = [&](Floats(&values)[kGroup], std::int64_t i) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int k = 0; k < kGroup; ++k) {
      values[k] = quotient(load<float, Real, kWidth>(row.reals + (i + k * kWidth) * sizeof(Real)),
                           read_as<Floats>(scale.at(i) + k * sizeof(Floats)),
                           read_as<Floats>(zero_point.at(i) + k * sizeof(Floats)));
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
void write_reals(const QuantizedRow& given) {
  const QuantizedRow row = given;
  const OperandLanes scale(row.scale);
  std::int64_t i = 0;
  for (; i + kWidth <= row.count; i += kWidth) {
    __builtin_prefetch(row.later_codes + i);
    store<float, Real, kWidth>(row.reals + i * sizeof(Real), product(values_of<Code>(row.codes + i),
                                                                     read_as<Floats>(scale.at(i))));
  }
  for (; i < row.count; ++i) {
    store<float, Real, 1>(row.reals + i * sizeof(Real),
                          dequantize<Code>(row.codes[i], read_as<float>(scale.at(i))));
  }
}

template <DType Code>
QuantizeKernel kernel_for(bool writes_codes, DType reals) {
  const auto of = [=]<class Real>(Real) -> QuantizeKernel {
    return writes_codes ? write_codes<Code, Real> : write_reals<Code, Real>;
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
