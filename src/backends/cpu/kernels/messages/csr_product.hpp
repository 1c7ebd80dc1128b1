#pragma once

#include "backends/cpu/kernels/messages/reducers.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace strew::cpu::STREW_ISA::message_kernels {

/// The processor adds the line that a misaligned strip ends in.
template <std::int64_t Bytes>
STREW_INLINE void prefetch_strip(const std::byte* first) {
#pragma GCC unroll 8
  for (std::int64_t at = 0; at < Bytes; at += kLineBytes) __builtin_prefetch(first + at);
}

/// The commonest fold: a float32 sum, with one weight for each edge, of rows that one tile covers.
/// An edge then takes so few cycles that the general loop's branches would double them.
template <int N, int Vectors>
class CsrProduct {
 public:
  static bool takes(const MessageFold& fold) {
    return fold.heads == 1 && fold.head_width <= N * Vectors && fold.include_self;
  }

  static void run(const MessageFold& fold) {
    const auto misfit = reinterpret_cast<std::intptr_t>(fold.out) | fold.out_unit;
    const bool bypasses_cache =
        kCanBypassCache && fold.bypasses_cache && misfit % 16 == 0 && fold.head_width % 4 == 0;
    (fold.runs.edges == nullptr ? sum_runs<false> : sum_runs<true>)(fold, bypasses_cache);
#ifdef __x86_64__
    if (bypasses_cache) _mm_sfence();  // such stores are ordered by nothing else
#endif
  }

 private:
  using Tile = segment_kernels::Tile<float, N, Vectors>;
  static constexpr std::int64_t kBytes = Tile::kBytes;
#ifdef __x86_64__
  static constexpr bool kCanBypassCache = kBytes > kLineBytes;
#else
  static constexpr bool kCanBypassCache = false;
#endif

  template <bool LooksUpWeights>
  [[gnu::noinline]] static void sum_runs(const MessageFold& fold,
                                         [[maybe_unused]] bool bypasses_cache) {
    const Tile tile{(fold.head_width - N) * std::int64_t{sizeof(float)}};
    const NodeRows rows = fold.rows;
    const std::int64_t weight_unit = fold.weights.unit;
    const std::int64_t out_unit = fold.out_unit;
    const std::uint32_t* const sources = fold.runs.sources;
    const std::uint32_t* const later_sources = sources + rows.ahead;
    const std::uint32_t* const edges = fold.runs.edges;
    const auto start = splat<N>(static_cast<float>(fold.old));

    const std::int64_t* offset = fold.runs.offsets + fold.first;
    const std::int64_t* const last = fold.runs.offsets + fold.end;
    std::int64_t i = *offset;
    const std::byte* weights = fold.weights.first + (LooksUpWeights ? 0 : i * weight_unit);
    for (std::byte* out = fold.out + fold.first * out_unit; offset < last; out += out_unit) {
      typename Tile::Registers sums;
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[v] = start;
      for (const std::int64_t end = *++offset; i < end; ++i) {
        if (kBytes > 16) prefetch_strip<kBytes>(rows.first + later_sources[i] * rows.unit);
        const std::byte* row = rows.first + sources[i] * rows.unit;
        const std::byte* weight = LooksUpWeights ? weights + edges[i] * weight_unit : weights;
        const auto factor = splat<N>(read_as<float>(weight));
        if (!LooksUpWeights) weights += weight_unit;
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v)
          sums[v] += read_as<Lanes<float, N>>(row + tile.offset(v)) * factor;
      }
      if constexpr (kCanBypassCache) {
        if (bypasses_cache) {
#pragma GCC unroll 8
          for (int v = 0; v < Vectors; ++v) write_past_cache(out + tile.offset(v), sums[v]);
          continue;
        }
      }
      tile.write(out, sums);
    }
  }

  // In pieces of 16 bytes, which is all that an array from NumPy is aligned to.
  STREW_INLINE static void write_past_cache([[maybe_unused]] std::byte* out,
                                            [[maybe_unused]] Lanes<float, N> sums) {
#ifdef __x86_64__
#pragma GCC unroll 4
    for (int at = 0; at < N; at += 4) {
      _mm_stream_ps(reinterpret_cast<float*>(out) + at,
                    __m128{sums[at], sums[at + 1], sums[at + 2], sums[at + 3]});
    }
#endif
  }
};

}  // namespace strew::cpu::STREW_ISA::message_kernels
