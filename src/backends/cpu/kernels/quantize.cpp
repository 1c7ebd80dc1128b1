#include "backends/cpu/kernels/quantize.hpp"

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "spec/quantization.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace strew::cpu::STREW_ISA {
namespace {

constexpr int kWidth = kLanes<float>;
using Words = Lanes<std::uint32_t, kWidth>;

// The vectors of words that narrow to one store.
#ifdef __AVX512F__
constexpr int kGroup = 1;
#else
constexpr int kGroup = 4;
#endif

// Each word is below 256. Left to itself, g++ 12 would narrow them one lane at a time.
STREW_INLINE void store_codes(std::byte* codes, const Words (&words)[kGroup]) {
#if defined(__AVX512F__)
  write_at(codes, _mm512_maskz_cvtepi32_epi8(0xFFFF, bits_as<__m512i>(words[0])));
#elif defined(__AVX2__)
  const auto pair = [&](int i) {
    return _mm256_packs_epi32(bits_as<__m256i>(words[i]), bits_as<__m256i>(words[i + 1]));
  };
  write_at(codes, _mm256_permutevar8x32_epi32(_mm256_packus_epi16(pair(0), pair(2)),
                                              _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#elif defined(__SSE2__)
  const auto pair = [&](int i) {
    return _mm_packs_epi32(bits_as<__m128i>(words[i]), bits_as<__m128i>(words[i + 1]));
  };
  write_at(codes, _mm_packus_epi16(pair(0), pair(2)));
#else
  const auto evens = [](auto first, auto second) {
    using Bytes = Lanes<std::uint8_t, kVectorBytes>;
    return __builtin_shufflevector(bits_as<Bytes>(first), bits_as<Bytes>(second), 0, 2, 4, 6, 8, 10,
                                   12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  };
  write_at(codes, evens(evens(words[0], words[1]), evens(words[2], words[3])));
#endif
}

STREW_INLINE Words load_codes(const std::byte* codes) {
#if defined(__AVX512F__)
  return bits_as<Words>(_mm512_maskz_cvtepu8_epi32(0xFFFF, read_as<__m128i>(codes)));
#elif defined(__AVX2__)
  return bits_as<Words>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read_as<std::int64_t>(codes))));
#else
  const auto four = read_as<std::uint32_t>(codes);
  return Words{four, four >> 8U, four >> 16U, four >> 24U} & 0xFFU;
#endif
}

// Reads a `RowOperand` a vector at a time, without a branch.
class OperandLanes {
 public:
  explicit OperandLanes(RowOperand operand)
      : repeated_(splat<kWidth>(read_as<float>(operand.first))),
        first_(operand.varies ? operand.first : reinterpret_cast<const std::byte*>(&repeated_)),
        stride_(operand.varies ? sizeof(float) : 0) {}

  template <int N>
  [[nodiscard]] STREW_INLINE Lanes<float, N> at(std::int64_t i) const {
    return read_as<Lanes<float, N>>(first_ + i * stride_);
  }

 private:
  Lanes<float, kWidth> repeated_;
  const std::byte* first_;
  std::int64_t stride_;
};

template <DType Code, class Real>
void write_codes(const QuantizedRow& given) {
  const QuantizedRow row = given;  // a copy, which no store through a byte pointer can change
  const OperandLanes scale(row.scale);
  const OperandLanes zero_point(row.zero_point);
  constexpr std::int64_t kCodes = std::int64_t{kGroup} * kWidth;
  std::int64_t i = 0;
  for (; i + kCodes <= row.count; i += kCodes) {
    __builtin_prefetch(row.later_codes + i, 1);
    prefetch_sequence(row.reals + i * sizeof(Real));
    Words words[kGroup];
#pragma GCC unroll 4
    for (std::int64_t k = 0; k < kGroup; ++k) {
      const std::int64_t at = i + k * kWidth;
      words[k] = quantize<Code, Words>(load<float, Real, kWidth>(row.reals + at * sizeof(Real)),
                                       scale.at<kWidth>(at), zero_point.at<kWidth>(at));
    }
    store_codes(row.codes + i, words);
  }
  for (; i < row.count; ++i) {
    row.codes[i] = static_cast<std::byte>(quantize<Code, std::uint32_t>(
        load<float, Real, 1>(row.reals + i * sizeof(Real)), scale.at<1>(i), zero_point.at<1>(i)));
  }
}

template <DType Code, class Real>
void write_reals(const QuantizedRow& given) {
  const QuantizedRow row = given;
  const OperandLanes scale(row.scale);
  std::int64_t i = 0;
  for (; i + kWidth <= row.count; i += kWidth) {
    __builtin_prefetch(row.later_codes + i);
    store<float, Real, kWidth>(row.reals + i * sizeof(Real),
                               dequantize<Code>(load_codes(row.codes + i), scale.at<kWidth>(i)));
  }
  for (; i < row.count; ++i) {
    store<float, Real, 1>(
        row.reals + i * sizeof(Real),
        dequantize<Code>(static_cast<std::uint32_t>(row.codes[i]), scale.at<1>(i)));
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
