#pragma once

#include "backends/cpu/kernels/messages/reducers.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace strew::cpu::STREW_ISA::message_kernels {

/// Asks for `bytes` from `first` on, which are more than half of `MostBytes`, or a line at most.
template <std::int64_t MostBytes>
STREW_INLINE void prefetch_strip(const std::byte* first, std::int64_t bytes) {
#pragma GCC unroll 8
  for (std::int64_t at = 0; at < MostBytes; at += kLineBytes)
    __builtin_prefetch(first + (at <= MostBytes / 2 ? at : segment_kernels::lesser(at, bytes - 1)));
  if (MostBytes > 16) __builtin_prefetch(first + bytes - 1);
}

/// The commonest fold: a float32 sum, whose weights lie in the order of the runs, of rows that one
/// tile covers. An edge then takes so few cycles that the general loop's branches would double
/// them.
template <int N, int Vectors>
class CsrProduct {
 public:
  static bool takes(const MessageFold& fold) {
    return fold.runs.edges == nullptr && fold.heads == 1 && fold.head_width <= N * Vectors &&
           fold.include_self;
  }

  static void run(const MessageFold& fold) {
#ifdef __x86_64__
    const auto misfit = reinterpret_cast<std::intptr_t>(fold.out) | fold.out_unit;
    if (kBytes >= 2 * kLineBytes && fold.bypasses_cache && misfit % 16 == 0 &&
        fold.head_width % 4 == 0) {
      sum_runs<(kBytes >= 2 * kLineBytes)>(fold);
      return _mm_sfence();  // such stores are ordered by nothing else
    }
#endif
    sum_runs<false>(fold);
  }

 private:
  using Tile = segment_kernels::Tile<float, N, Vectors>;
  static constexpr std::int64_t kBytes = Tile::kBytes;

  template <bool BypassesCache>
  [[gnu::noinline]] static void sum_runs(const MessageFold& fold) {
    const Tile tile{(fold.head_width - N) * std::int64_t{sizeof(float)}};
    const NodeRows rows = fold.rows;
    const std::int64_t weight_unit = fold.weights.unit;
    const std::int64_t out_unit = fold.out_unit;
    const std::uint32_t* const sources = fold.runs.sources;
    const auto start = splat<N>(static_cast<float>(fold.old));

    const std::int64_t* offset = fold.runs.offsets + fold.first;
    const std::int64_t* const last = fold.runs.offsets + fold.end;
    const std::uint32_t* source = sources + *offset;
    const std::byte* weight = fold.weights.first + *offset * weight_unit;
    for (std::byte* out = fold.out + fold.first * out_unit; offset < last; out += out_unit) {
      typename Tile::Registers sums;
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) sums[v] = start;
      for (const auto* end = sources + *++offset; source < end; ++source, weight += weight_unit) {
        if (kBytes > 16) {
          prefetch_strip<kBytes>(rows.first + source[rows.ahead] * rows.unit,
                                 tile.last + Tile::kVector);
        }
        const std::byte* row = rows.first + *source * rows.unit;
        const auto factor = splat<N>(read_as<float>(weight));
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v)
          sums[v] += read_as<Lanes<float, N>>(row + tile.offset(v)) * factor;
      }
      if constexpr (BypassesCache) {
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v) write_past_cache(out + tile.offset(v), sums[v]);
      } else {
        tile.write(out, sums);
      }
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
