#pragma once

#include "backends/cpu/kernels/rows.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA {

/// Combines contiguous rows as `Apply` does, but holds a destination in registers while consecutive
/// pairs share it. A weighted row is rounded to `Element` before that.
template <class Running, class Element, class Combine>
class FoldRuns {
 public:
  static std::int64_t run(const Pairs& pairs, const Transfer& transfer) {
    if (transfer.weights == nullptr) {
      all_runs<false>(pairs, transfer);
    } else {
      all_runs<true>(pairs, transfer);
    }
    return pairs.count * (transfer.width - transfer.width % kNarrow);
  }

 private:
  using Product = Computed<Element>;
  static constexpr int kWide = kLanes<Running>;
  static constexpr int kNarrow = kLanes<Running, 16>;
  // As many as leave the narrowest instruction set some registers to work in.
  static constexpr int kMostVectors = 8;

  template <bool Weighted>
  [[gnu::noinline]] static void all_runs(const Pairs pairs, const Transfer transfer) {
    const std::int64_t width = transfer.width;
    const std::int64_t ahead = rows_ahead(width * sizeof(Element));
    for (std::int64_t first = 0, end = 0; first < pairs.count; first = end) {
      const auto sum =
          [&]<int Vectors, int N>(std::int64_t& column) __attribute__((always_inline)) {
            for (; column + Vectors * N <= width; column += Vectors * N) {
              end = fold_columns<Weighted, Vectors, N>(pairs, transfer, first, column, ahead);
            }
          };
      std::int64_t column = 0;
      sum.template operator()<kMostVectors, kWide>(column);
      if (column == width) continue;
      sum.template operator()<2, kWide>(column);
      sum.template operator()<1, kNarrow>(column);
      sum.template operator()<1, 1>(column);
    }
  }

  // Returns the end of the run that begins at pair `i`.
  template <bool Weighted, int Vectors, int N>
  STREW_INLINE static std::int64_t fold_columns(const Pairs& pairs, const Transfer& transfer,
                                                std::int64_t i, std::int64_t column,
                                                std::int64_t ahead) {
    const auto combine = make_combine<Combine>(transfer.nan);
    const std::int64_t dst_row = pairs.to[i];
    std::byte* const to_columns = transfer.to.base + column * sizeof(Running);
    const std::byte* const from_columns = transfer.from.base + column * sizeof(Element);
    std::byte* const to = to_columns + dst_row * transfer.to.unit;
    const auto later = [&] { return later_pair(pairs, i, ahead); };
    prefetch_bytes<Vectors * N * sizeof(Running)>(to_columns +
                                                  pairs.to[later()] * transfer.to.unit);
    Lanes<Running, N> sums[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      sums[v] = load<Running, Running, N>(to + v * N * sizeof(Running));
    do {
      prefetch_bytes<Vectors * N * sizeof(Element)>(from_columns +
                                                    pairs.from[later()] * transfer.from.unit);
      const std::byte* from = from_columns + pairs.from[i] * transfer.from.unit;
      const Product weight =
          Weighted ? load<Product, Element, 1>(transfer.weights + i * sizeof(Element)) : 1;
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        auto update = load<Product, Element, N>(from + v * N * sizeof(Element));
        if constexpr (Weighted) update = rounded<N>(Mul{}(update, splat<N>(weight)));
        sums[v] = combine(sums[v], convert_lanes<Running, Product, N>(update));
      }
      ++i;
    } while (i < pairs.count && pairs.to[i] == dst_row);
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      store<Running, Running, N>(to + v * N * sizeof(Running), sums[v]);
    return i;
  }

  template <int N>
  STREW_INLINE static Lanes<Product, N> rounded(Lanes<Product, N> value) {
    if constexpr (kIs16BitFloat<Element>) value = widen<Element, N>(narrow<Element, N>(value));
    return value;
  }
};

}  // namespace strew::cpu::STREW_ISA
