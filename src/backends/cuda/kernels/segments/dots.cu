#include <type_traits>

#include "backends/cuda/kernels/segments/matrices.cuh"
#include "spec/edges.hpp"

// Dot products of rows that are read where they lie. Term k goes to partial sum k mod 16. Four
// neighbouring threads hold a product's sums, four each, so together they read 16 neighbouring
// terms.

namespace strew::cuda {
namespace {

constexpr int kThreadsPerDot = kDotSums / kLaneColumns;
constexpr int kDotsPerBlock = kThreads / kThreadsPerDot;

/// The terms of one head of one edge. A `Value` is a float, a double or, for integers of any size,
/// a uint64, whose low bits wrap as theirs do.
template <class Value>
class DotTerms {
 public:
  __device__ __forceinline__ DotTerms(const Dots& dots, std::int64_t edge, std::int64_t head,
                                      std::int64_t source, std::int64_t target)
      : dots_(dots),
        at_source_(line_of(dots.at_sources, dots.columns, head)[source]),
        at_target_(line_of(dots.at_targets, dots.columns, head)[target]) {
    if (!is_gated()) return;
    gate_at_source_ = line_of(dots.gate.at_sources, dots.columns, head)[source];
    gate_at_target_ = line_of(dots.gate.at_targets, dots.columns, head)[target];
    gate_weights_ = line_of(dots.gate.weights, dots.columns, head)[edge];
  }

  /// `Count` terms from number `k` on. Those that do not pass are 0.
  template <int Count>
  [[nodiscard]] __device__ __forceinline__ Numbers<Value, Count> from(std::int64_t k) const {
    using Lane = Packed<Count>;
    const Dots::TermStrides& strides = dots_.strides;
    const Lane a = Lane::read(at_source_ + k * strides.at_sources, dots_.at_sources.bytes);
    const Lane b = Lane::read(at_target_ + k * strides.at_targets, dots_.at_targets.bytes);
    if constexpr (std::is_integral_v<Value>) {
      return {{a.bits * b.bits}};
    } else {
      unsigned passes = ~0U;
      if (is_gated()) {
        const unsigned bytes = dots_.gate.weights.bytes;
        passes = passing<Value>(dots_.gate,
                                Lane::read(gate_at_source_ + k * strides.gate_at_sources, bytes),
                                Lane::read(gate_at_target_ + k * strides.gate_at_targets, bytes),
                                Packed<1>::read(gate_weights_ + k * strides.gate_weights, bytes));
      }
      auto terms = unpack<Value>(a, dots_.at_sources.dtype);
      const auto factors = unpack<Value>(b, dots_.at_targets.dtype);
#pragma unroll
      for (int i = 0; i < Count; ++i)
        terms.at[i] = (passes >> i & 1U) != 0 ? terms.at[i] * factors.at[i] : 0;
      return terms;
    }
  }

 private:
  [[nodiscard]] __device__ __forceinline__ bool is_gated() const {
    return dots_.gate.weights.data != nullptr;
  }

  const Dots& dots_;
  const std::byte* at_source_;
  const std::byte* at_target_;
  const std::byte* gate_at_source_ = nullptr;
  const std::byte* gate_at_target_ = nullptr;
  const std::byte* gate_weights_ = nullptr;
};

/// The partial sums from number `first` on. They are 0 for an edge that is skipped.
template <class Value, bool Wide>
__device__ __forceinline__ Numbers<Value, kLaneColumns> partial_sums(const Dots& dots,
                                                                     std::int64_t edge,
                                                                     std::int64_t head, int first) {
  Numbers<Value, kLaneColumns> sums{};
  if (first >= dots.length) return sums;
  const std::int64_t source = row_of(dots.sources, edge);
  const std::int64_t target = row_of(dots.targets, edge);
  if (source < 0 || target < 0) return sums;
  const DotTerms<Value> terms(dots, edge, head, source, target);
#pragma unroll 1
  for (std::int64_t k = first; k < dots.length; k += kDotSums) {
    if constexpr (Wide) {
      const auto lane = terms.template from<kLaneColumns>(k);
#pragma unroll
      for (int i = 0; i < kLaneColumns; ++i) sums.at[i] += lane.at[i];
    } else {
#pragma unroll
      for (int i = 0; i < kLaneColumns; ++i) {
        if (k + i < dots.length) sums.at[i] += terms.template from<1>(k + i).at[0];
      }
    }
  }
  return sums;
}

/// Adds the upper half of the sums to the lower, until one is left.
template <class Value>
__device__ __forceinline__ Value total_of(const Numbers<Value, kLaneColumns>* shares) {
  auto sums = bits_as<Numbers<Value, kDotSums>>(
      *reinterpret_cast<const Numbers<Numbers<Value, kLaneColumns>, kThreadsPerDot>*>(shares));
#pragma unroll
  for (int half = kDotSums / 2; half > 0; half /= 2) {
#pragma unroll
    for (int i = 0; i < kDotSums / 2; ++i) {
      if (i < half) sums.at[i] += sums.at[i + half];
    }
  }
  return sums.at[0];
}

template <class Value, bool Wide>
__global__ void __launch_bounds__(kThreads, 4)
    dots_kernel(const __grid_constant__ Dots dots, const Divisor heads, const std::int32_t* gate) {
  __shared__ Numbers<Value, kLaneColumns> shares[kThreads];
  if (is_shut_for_block(gate)) return;
  const std::int64_t count = dots.edge_count * heads.value();
  const auto member = static_cast<int>(threadIdx.x % kThreadsPerDot);
  for (std::int64_t first = std::int64_t{blockIdx.x} * kDotsPerBlock; first < count;
       first += std::int64_t{gridDim.x} * kDotsPerBlock) {
    const std::int64_t dot = first + threadIdx.x / kThreadsPerDot;
    const auto [edge, head] = heads.divide(dot);
    if (dot < count)
      shares[threadIdx.x] = partial_sums<Value, Wide>(dots, edge, head, member * kLaneColumns);
    __syncthreads();
    if (dot < count && member == 0) {
      const Value total = total_of(shares + threadIdx.x);
      std::byte* out = line_of(dots.out, dots.columns, head)[edge];
      if constexpr (std::is_integral_v<Value>) {
        store_bits(out, total, dots.out.bytes);
      } else {
        store_bits(out, bits_of_real(total, dots.out.dtype), dots.out.bytes);
      }
    }
    __syncthreads();
  }
}

bool has_wide_terms(const Dots& dots) {
  const auto fits = [&](const Matrix& matrix, std::int64_t stride) {
    return stride == matrix.bytes && is_aligned_for_lanes(matrix, dots.columns, 0);
  };
  const GateMatrices& gate = dots.gate;
  const Dots::TermStrides& strides = dots.strides;
  const bool gate_fits =
      gate.weights.data == nullptr ||
      (strides.gate_weights == 0 && fits(gate.at_sources, strides.gate_at_sources) &&
       fits(gate.at_targets, strides.gate_at_targets));
  return dots.length % kLaneColumns == 0 && fits(dots.at_sources, strides.at_sources) &&
         fits(dots.at_targets, strides.at_targets) && gate_fits;
}

}  // namespace

void take_dots(const Dots& dots, Queue queue) {
  const DType dtype = dots.at_sources.dtype;
  const auto kernel = kIntegers.contains(dtype) ? dots_kernel<std::uint64_t, false>
                      : dtype == DType::float64 ? dots_kernel<double, false>
                      : has_wide_terms(dots)    ? dots_kernel<float, true>
                                                : dots_kernel<float, false>;
  launch(kernel,
         blocks_for(dots.edge_count * dots.columns.count, kDotsPerBlock, kMostLoopingBlocks),
         queue.stream, dots, Divisor(dots.columns.count), queue.gate);
}

}  // namespace strew::cuda
