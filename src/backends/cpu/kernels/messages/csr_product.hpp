#pragma once

#include "backends/cpu/kernels/messages/reducers.hpp"
#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/kernels/segments/moves.hpp"
#include "backends/cpu/kernels/segments/singles_by_run.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace strew::cpu::STREW_ISA::message_kernels {

/// The processor adds the line that a misaligned strip ends in.
template <std::int64_t Bytes>
STREW_INLINE void prefetch_strip(const std::byte* first) {
#pragma GCC unroll 16
  for (std::int64_t at = 0; at < Bytes; at += kLineBytes) __builtin_prefetch(first + at);
}

/// The commonest fold: a float32 sum with one weight for each edge. An edge then takes so few
/// cycles that the general loop's branches would double them.
template <int N, int Vectors>
class CsrProduct {
 public:
  static void run(const MessageFold& fold) {
    const auto misfit = reinterpret_cast<std::intptr_t>(fold.out) | fold.out_unit;
    const bool bypasses_cache =
        kCanBypassCache && fold.bypasses_cache && misfit % 16 == 0 && fold.head_width % 4 == 0;
    const bool are_ones = fold.weights.unit == 0 && read_as<float>(fold.weights.first) == 1;
    (are_ones                     ? sum_runs<Weights::ones>
     : fold.runs.edges == nullptr ? sum_runs<Weights::in_order>
                                  : sum_runs<Weights::by_edge>)(fold, bypasses_cache);
#ifdef __x86_64__
    if (bypasses_cache) _mm_sfence();  // such stores are ordered by nothing else
#endif
  }

 private:
  enum class Weights : std::uint8_t { ones, in_order, by_edge };
  using Tile = segment_kernels::Tile<float, N, Vectors>;
  static constexpr std::int64_t kBytes = Tile::kBytes;
  // Only these are picked for a row of several strips.
  static constexpr bool kMayRepeat = Vectors >= 8;
#ifdef __x86_64__
  static constexpr bool kCanBypassCache = kBytes > kLineBytes;
#else
  static constexpr bool kCanBypassCache = false;
#endif

  template <Weights Kind>
  [[gnu::noinline]] static void sum_runs(const MessageFold& given, bool bypasses_cache) {
    const MessageFold fold = given;
    const std::int64_t row_bytes = fold.head_width * std::int64_t{sizeof(float)};
    const std::int64_t last_strip = kMayRepeat && row_bytes > kBytes ? row_bytes - kBytes : 0;
    const Tile tile{row_bytes - last_strip - Tile::kVector};
    std::byte* out = fold.out + fold.first * fold.out_unit;
    const std::int64_t* const last = fold.runs.offsets + fold.end;
    for (const std::int64_t* run = fold.runs.offsets + fold.first; run < last; ++run) {
      for (std::int64_t done = 0;; done += kBytes) {
        const std::int64_t at = segment_kernels::lesser(done, last_strip);
        typename Tile::Registers sums;
        sum_run<Kind>(fold, tile, fold.rows.first + at, run, sums);
        write(tile, out + at, sums, bypasses_cache);
        if (at == last_strip) break;
      }
      out += fold.out_unit;
    }
  }

  template <Weights Kind>
  STREW_INLINE static void sum_run(const MessageFold& fold, const Tile tile, const std::byte* rows,
                                   const std::int64_t* run, Tile::Registers& sums) {
    constexpr bool kLooksUp = Kind == Weights::by_edge;
    const std::uint32_t* const sources = fold.runs.sources;
    const std::uint32_t* const later_sources = sources + fold.rows.ahead;
    const std::int64_t weight_unit = fold.weights.unit;
    const std::byte* weights = fold.weights.first + (kLooksUp ? 0 : run[0] * weight_unit);
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) sums[v] = splat<N>(static_cast<float>(fold.old));
    for (std::int64_t i = run[0], end = run[1]; i < end; ++i) {
      if (kBytes > 16) prefetch_strip<kBytes>(rows + later_sources[i] * fold.rows.unit);
      const std::byte* row = rows + sources[i] * fold.rows.unit;
      const std::byte* weight = kLooksUp ? weights + fold.runs.edges[i] * weight_unit : weights;
      const auto factor = splat<N>(read_as<float>(weight));
      if (!kLooksUp) weights += weight_unit;
#pragma GCC unroll 16
      for (int v = 0; v < Vectors; ++v) {
        const auto terms = read_as<Lanes<float, N>>(row + tile.offset(v));
        sums[v] += Kind == Weights::ones ? terms : terms * factor;
      }
    }
  }

  STREW_INLINE static void write(const Tile tile, std::byte* out, const Tile::Registers& sums,
                                 [[maybe_unused]] bool bypasses_cache) {
#ifdef __x86_64__
    if constexpr (kCanBypassCache) {
      if (bypasses_cache) {
        // In pieces of 16 bytes, which is all that an array from NumPy is aligned to.
#pragma GCC unroll 64
        for (int piece = 0; piece < Vectors * N / 4; ++piece) {
          const int v = piece * 4 / N;
          const int at = piece * 4 % N;
          _mm_stream_ps(reinterpret_cast<float*>(out + tile.offset(v)) + at,
                        __m128{sums[v][at], sums[v][at + 1], sums[v][at + 2], sums[v][at + 3]});
        }
        return;
      }
    }
#endif
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) write_at(out + tile.offset(v), sums[v]);
  }
};

/// The same for short runs of single elements, where mispredicting a run's end costs as much as
/// the run. The messages of a block of edges are built first, and then their runs go abreast.
class ShortSingles {
 public:
  static bool takes(const MessageFold& fold) {
    const std::int64_t edges = fold.runs.offsets[fold.end] - fold.runs.offsets[fold.first];
    // While one loop waits for distant rows, it hides some of its mispredictions.
    const std::int64_t long_run = fold.rows.ahead > 0 ? 8 : 12;
    const bool are_in_order = fold.runs.edges == nullptr && fold.weights.unit == kSize;
    return fold.out_unit == kSize && fold.rows.unit == kSize &&
           (are_in_order || fold.weights.unit == 0) && edges < long_run * (fold.end - fold.first);
  }

  [[gnu::noinline]] static void run(const MessageFold& given) {
    using Sums = segment_kernels::SinglesByRun<float, Add, segment_kernels::AsItIs>;
    const MessageFold fold = given;
    const std::int64_t* const offsets = fold.runs.offsets;
    alignas(kLineBytes) std::byte messages[kBlock * kSize];
    // The targets before `started` have their old value, and the last of them may have more edges.
    std::int64_t started = fold.first;
    for (std::int64_t edge = offsets[started]; edge < offsets[fold.end] || started < fold.end;) {
      const std::int64_t count = segment_kernels::lesser(kBlock, offsets[fold.end] - edge);
      const std::int64_t first = offsets[started] > edge ? started - 1 : started;
      for (; started < fold.end && offsets[started] <= edge + count; ++started)
        write_at(fold.out + started * kSize, static_cast<float>(fold.old));
      (fold.weights.unit == 0 ? build<true> : build<false>)(messages, fold, edge, count);
      Sums::run(fold.out + first * kSize, {offsets + first, started - first, edge},
                {messages, kSize, nullptr, count, 1}, {});
      edge += count;
    }
  }

 private:
  static constexpr std::int64_t kSize = sizeof(float);
  static constexpr std::int64_t kBlock = 4096;

  template <bool SharesWeight>
  static void build(std::byte* messages, const MessageFold& fold, std::int64_t first,
                    std::int64_t count) {
    const std::byte* const rows = fold.rows.first;
    const std::byte* const weights = fold.weights.first + first * fold.weights.unit;
    const std::uint32_t* const sources = fold.runs.sources + first;
    segment_kernels::in_lanes<4>(count, [=]<int N>(std::int64_t i) __attribute__((always_inline)) {
      auto terms = make_lanes<float, N>(
          [&](int lane) { return read_as<float>(rows + sources[i + lane] * kSize); });
      if constexpr (SharesWeight) {
        terms *= read_as<float>(weights);
      } else {
        terms *= read_as<Lanes<float, N>>(weights + i * kSize);
      }
      write_at(messages + i * kSize, terms);
    });
  }
};

/// Takes the fewest strips that leave registers for a weight and a product, and the narrowest such.
template <int N = kLanes<float>>
void csr_product(const MessageFold& fold) {
  const std::int64_t width = fold.head_width;
  if constexpr (N > 2) {
    if (width < N) return csr_product<N / 2>(fold);
  } else {
    if (width == 1)
      return ShortSingles::takes(fold) ? ShortSingles::run(fold) : CsrProduct<1, 1>::run(fold);
  }
  if constexpr (N == kLanes<float>) {
    constexpr std::int64_t kMost = 14;
    const std::int64_t vectors = (width + N - 1) / N;
    const std::int64_t strips = (vectors + kMost - 1) / kMost;
    const std::int64_t each = (vectors + strips - 1) / strips;
    if (each > 12) return CsrProduct<N, 14>::run(fold);
    if (each > 10) return CsrProduct<N, 12>::run(fold);
    if (each > 8) return CsrProduct<N, 10>::run(fold);
    if (each > 6) return CsrProduct<N, 8>::run(fold);
    if (each > 4) return CsrProduct<N, 6>::run(fold);
    if (each > 2) return CsrProduct<N, 4>::run(fold);
  }
  width == N ? CsrProduct<N, 1>::run(fold) : CsrProduct<N, 2>::run(fold);
}

}  // namespace strew::cpu::STREW_ISA::message_kernels
