#pragma once

#include "backends/cpu/kernels/messages/csr_product.hpp"
#include "backends/cpu/kernels/messages/reducers.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

// Walks each target's run of edges once for each *strip*: as many of its columns as fit registers.
// A row is only written, so the last strip can move back to end with it.

namespace strew::cpu::STREW_ISA::message_kernels {

using segment_kernels::lesser;

/// How many of a strip's vectors share each weight.
inline constexpr int kEachLane = 0;
inline constexpr int kWholeStrip = 64;

template <class Reducer, int N, int Vectors, int Sharing = kWholeStrip>
class Strips {
 public:
  /// Covers `spans` stretches of `span` columns in each row, and `span` is `N` or more.
  [[gnu::noinline]] static void run(const MessageFold& given, std::int64_t spans,
                                    std::int64_t span) {
    const MessageFold fold = given;
    const std::int64_t width = lesser(span, std::int64_t{N} * Vectors);
    const Tile tile{Sharing == kWholeStrip || Sharing == kEachLane ? width - N : N * (Vectors - 1)};
    for (std::int64_t target = fold.first; target < fold.end; ++target) {
      for (std::int64_t head = 0; head < spans; ++head) {
        for (std::int64_t done = 0; done < span; done += width)
          walk(fold, tile, target, head * span + lesser(done, span - width), head);
      }
    }
  }

 private:
  using Element = Reducer::Element;
  using Weight = Reducer::Weight;
  using Product = Reducer::Product;
  // Its offsets count columns.
  using Tile = segment_kernels::Tile<char, N, Vectors>;
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr std::int64_t kWeightSize = sizeof(Weight);

  STREW_INLINE static Lanes<Product, N> weight_for(const Tile tile, const std::byte* weights,
                                                   int vector) {
    if constexpr (Sharing == kEachLane) {
      return load<Product, Weight, N>(weights + tile.offset(vector) * kWeightSize);
    } else {
      return splat<N>(load<Product, Weight, 1>(weights + vector / Sharing * kWeightSize));
    }
  }

  STREW_INLINE static void walk(const MessageFold& fold, const Tile tile, std::int64_t target,
                                std::int64_t column, std::int64_t head) {
    const EdgeRuns& runs = fold.runs;
    const GateRows& gate = fold.gate;
    if (Sharing != kWholeStrip) head = Sharing == kEachLane ? column : column / (N * Sharing);
    const std::byte* rows = fold.rows.first + column * kSize;
    const std::byte* weights = fold.weights.first + head * fold.weights.head_unit;
    const std::byte* gate_rows = nullptr;
    const std::byte* gate_weights = nullptr;
    const std::byte* own = nullptr;
    if constexpr (Reducer::kIsGated) {
      gate_rows = gate.at_sources.first + column * kSize;
      gate_weights = gate.weights.first + head * gate.weights.head_unit;
      own = gate.at_targets.first + target * gate.at_targets.unit + column * kSize;
    }
    const auto moved = [&](const std::byte* row, int vector) __attribute__((always_inline)) {
      return Reducer::kIsGated ? row + tile.offset(vector) * kSize : nullptr;
    };
    const std::int64_t begin = runs.offsets[target];
    const std::int64_t end = runs.offsets[target + 1];

    typename Reducer::template Of<N> states[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      states[v].start(fold, fold.include_self || begin == end, moved(own, v));
    for (std::int64_t i = begin; i < end; ++i) {
      if (const std::int64_t ahead = fold.rows.ahead; ahead > 0) {
        const std::int64_t later = runs.sources[i + ahead];
        if (Reducer::kReadsRows)
          prefetch_strip<Tile::kBytes * kSize>(rows + later * fold.rows.unit);
        if (Reducer::kIsGated)
          prefetch_strip<Tile::kBytes * kSize>(gate_rows + later * gate.at_sources.unit);
        if (runs.edges != nullptr)
          __builtin_prefetch(weights + runs.edges[i + ahead] * fold.weights.unit);
      }
      const std::int64_t source = runs.sources[i];
      const std::int64_t edge = runs.edges != nullptr ? runs.edges[i] : i;
      const std::byte* row = rows + source * fold.rows.unit;
      const std::byte* weight = weights + edge * fold.weights.unit;
      const std::byte* gate_row = nullptr;
      const std::byte* gate_weight = nullptr;
      if constexpr (Reducer::kIsGated) {
        gate_row = gate_rows + source * gate.at_sources.unit;
        gate_weight = gate_weights + edge * gate.weights.unit;
      }
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        states[v].take(fold, {row + tile.offset(v) * kSize, moved(gate_row, v), gate_weight},
                       weight_for(tile, weight, v));
      }
    }
    std::byte* out = fold.out + target * fold.out_unit + column * kSize;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      states[v].finish(fold, end - begin, out + tile.offset(v) * kSize);
  }
};

/// Picks the strips for `spans` stretches of `span` columns. Only the commonest reducers have wide
/// ones, of 8 vectors, since each shape takes long to compile.
template <class Reducer, int Most, int Sharing, int N = kLanes<typename Reducer::State>>
void fold_spans(const MessageFold& fold, std::int64_t spans, std::int64_t span) {
  constexpr bool kIsWidest = N == kLanes<typename Reducer::State>;
  if (span < N) {
    if constexpr (N > (Most > 4 ? 2 : 4))
      return fold_spans<Reducer, Most, Sharing, N / 2>(fold, spans, span);
    return Strips<Reducer, 1, 1, Sharing>::run(fold, spans, span);
  }
  const std::int64_t vectors = (span + N - 1) / N;
  const std::int64_t strips = (vectors + Most - 1) / Most;
  const std::int64_t each = (vectors + strips - 1) / strips;
  if constexpr (kIsWidest && Most > 4) {
    if (each > 6) return Strips<Reducer, N, 8, Sharing>::run(fold, spans, span);
    if (each > 4) return Strips<Reducer, N, 6, Sharing>::run(fold, spans, span);
    if (each == 1) return Strips<Reducer, N, 1, Sharing>::run(fold, spans, span);
  }
  if constexpr (kIsWidest) {
    if (each > 2) return Strips<Reducer, N, 4, Sharing>::run(fold, spans, span);
  }
  Strips<Reducer, N, 2, Sharing>::run(fold, spans, span);
}

/// Takes one head after another.
template <class Reducer, int Most = 4>
void fold_by_head(const MessageFold& fold) {
  fold_spans<Reducer, Most, kWholeStrip>(fold, fold.heads, fold.head_width);
}

/// Also takes several narrow heads in one strip.
template <class Reducer>
void fold_across_heads(const MessageFold& fold) {
  constexpr int kN = kLanes<typename Reducer::State, (kVectorBytes < 32 ? kVectorBytes : 32)>;
  const std::int64_t width = fold.heads * fold.head_width;
  constexpr bool kIsFloat = std::is_same_v<typename Reducer::Element, float>;
  if (kIsFloat && fold.heads == 1 && fold.include_self) return csr_product(fold);
  if (fold.heads > 1 && fold.head_width == 1)
    return fold_spans<Reducer, 4, kEachLane>(fold, 1, width);
  if (width >= 8 * kN) {
    if (fold.head_width == kN) return Strips<Reducer, kN, 8, 1>::run(fold, 1, width);
    if (fold.head_width == 2 * kN) return Strips<Reducer, kN, 8, 2>::run(fold, 1, width);
    if (fold.head_width == 4 * kN) return Strips<Reducer, kN, 8, 4>::run(fold, 1, width);
  }
  fold_by_head<Reducer, kIsFloat ? 4 : 8>(fold);
}

}  // namespace strew::cpu::STREW_ISA::message_kernels
