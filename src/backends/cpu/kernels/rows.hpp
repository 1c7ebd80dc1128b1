#pragma once

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/lanes.hpp"
#include "spec/arithmetic.hpp"

// The loop over pairs of rows that the element kernels share.

namespace strew::cpu::STREW_ISA {

inline constexpr int kAnyWidth = 0;

/// Calls `visit<Width>()`. Sums of points, vectors and colours are common enough for loops of their
/// own, and the rest get `kAnyWidth`.
template <class Element, class Combine, class Visit>
STREW_INLINE auto with_known_width(std::int64_t width, Visit visit) {
  if constexpr (std::is_floating_point_v<Element> && std::is_same_v<Combine, Add>) {
    if (width == 2) return visit.template operator()<2>();
    if (width == 3) return visit.template operator()<3>();
    if (width == 4) return visit.template operator()<4>();
    if (width == 8) return visit.template operator()<8>();
  }
  return visit.template operator()<kAnyWidth>();
}

/// How many rows cover the latency of memory.
STREW_INLINE std::int64_t rows_ahead(std::int64_t row_bytes) {
  return 1 + kBytesAhead / (row_bytes + kLineBytes);
}

STREW_INLINE std::int64_t magnitude(std::int64_t stride) { return stride < 0 ? -stride : stride; }

/// How many rounds cover the latency of memory, in a loop that moves on by `stride` bytes.
STREW_INLINE std::int64_t rounds_ahead(std::int64_t stride) {
  return 4 + kBytesAhead / 2 / (1 + magnitude(stride));
}

/// Pair `i + ahead` if it is known, or else pair `i`.
STREW_INLINE std::int64_t later_pair(const Pairs& pairs, std::int64_t i, std::int64_t ahead) {
  return i + ahead < pairs.count + pairs.upcoming ? i + ahead : i;
}

/// A pair of rows, and a pair that will come soon. Asking for its lines one by one among the work
/// keeps cache misses under way, where a burst of requests would stall.
struct RowPair {
  std::byte* to;
  const std::byte* from;
  const std::byte* later_to;
  const std::byte* later_from;

  STREW_INLINE void prefetch(std::int64_t to_offset, std::int64_t from_offset) const {
    prefetch_line(later_to + to_offset);
    prefetch_line(later_from + from_offset);
  }
};

// Everything is copied, or each store through a byte pointer would force a reload.
template <class Row>
[[gnu::noinline]] void for_each_row(const Pairs& given, const Transfer& transfer,
                                    std::int64_t row_bytes, const Row row) {
  const Pairs pairs = given;
  Rows to = transfer.to;
  Rows from = transfer.from;
  const std::int64_t ahead = to.prefetch || from.prefetch ? rows_ahead(row_bytes) : 0;
  for (std::int64_t outer = 0; outer < transfer.outer_window.count; ++outer) {
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      const std::int64_t later = later_pair(pairs, i, ahead);
      row({to.base + pairs.to[i] * to.unit, from.base + pairs.from[i] * from.unit,
           to.base + pairs.to[later] * to.unit, from.base + pairs.from[later] * from.unit});
    }
    to.base += transfer.outer_window.to_stride;
    from.base += transfer.outer_window.from_stride;
  }
}

// Takes `AtOnce` window rows at each pair, so that its addresses are worked out once for them all.
// Returns how many window rows it did.
template <int AtOnce, bool Prefetches, bool PicksTo, class Step>
[[gnu::noinline]] std::int64_t for_each_across_window(const Pairs pairs, const Transfer& transfer,
                                                      const Step step) {
  Rows to = transfer.to;
  Rows from = transfer.from;
  const OuterLoop outer = transfer.outer_window;
  const std::int64_t picked_stride = PicksTo ? outer.to_stride : outer.from_stride;
  const std::int64_t ahead = picked_stride * rounds_ahead(picked_stride);
  std::int64_t done = 0;
  for (; done + AtOnce <= outer.count; done += AtOnce) {
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      std::byte* to_row = to.base + pairs.to[i] * to.unit;
      const std::byte* from_row = from.base + pairs.from[i] * from.unit;
#pragma GCC unroll 4
      for (int j = 0; j < AtOnce; ++j, to_row += outer.to_stride, from_row += outer.from_stride) {
        if (Prefetches) prefetch_line((PicksTo ? to_row : from_row) + ahead);
        step(to_row, from_row);
      }
    }
    to.base += AtOnce * outer.to_stride;
    from.base += AtOnce * outer.from_stride;
  }
  return done;
}

template <std::int64_t ToBytes, std::int64_t FromBytes, class Step>
[[gnu::noinline]] void for_each_in_window_row(const Pairs& given, const Transfer& transfer,
                                              std::int64_t window_row, const Step step) {
  const Pairs pairs = given;
  Rows to = transfer.to;
  Rows from = transfer.from;
  to.base += window_row * transfer.outer_window.to_stride;
  from.base += window_row * transfer.outer_window.from_stride;
  const auto at = [&](std::int64_t i) __attribute__((always_inline)) {
    step(to.base + pairs.to[i] * to.unit, from.base + pairs.from[i] * from.unit);
  };
  std::int64_t i = 0;
  if (to.prefetch || from.prefetch) {
    const Rows cold = to.prefetch ? to : from;
    const std::int64_t* rows = to.prefetch ? pairs.to : pairs.from;
    // Where pairs are upcoming, the last call has asked for the first of these.
    for (std::int64_t j = 0; pairs.upcoming == 0 && j < kMostPairsAhead && j < pairs.count; ++j) {
      step.prefetch(cold.base + rows[j] * cold.unit);
    }
    const std::int64_t ends =
        pairs.upcoming < kMostPairsAhead ? kMostPairsAhead - pairs.upcoming : 0;
    for (; i + ends < pairs.count; ++i) {
      step.prefetch(cold.base + rows[i + kMostPairsAhead] * cold.unit);
      at(i);
    }
  } else if (to.unit == ToBytes && from.unit == FromBytes) {
    for (; i + 2 <= pairs.count; i += 2) {
      step(to.base + pairs.to[i] * ToBytes, from.base + pairs.from[i] * FromBytes);
      step(to.base + pairs.to[i + 1] * ToBytes, from.base + pairs.from[i + 1] * FromBytes);
    }
  }
  for (; i < pairs.count; ++i) at(i);
}

/// Calls `step(to, from)` on each pair of rows that are so short that the loop around them counts.
/// It is fastest where the rows are `ToBytes` and `FromBytes` apart. `step.prefetch(row)` asks for
/// a row that will come soon.
template <std::int64_t ToBytes, std::int64_t FromBytes, class Step>
STREW_INLINE void for_each_short_row(const Pairs& pairs, const Transfer& transfer, Step step) {
  const OuterLoop& outer = transfer.outer_window;
  std::int64_t done = 0;
  if (ToBytes == FromBytes && outer.count >= 4) {
    const std::int64_t to_bytes = magnitude(outer.to_stride);
    const std::int64_t from_bytes = magnitude(outer.from_stride);
    // Window rows that share lines are read in sequence, which the processor foresees by itself.
    // Of longer ones, the longest are those that the steps pick from.
    if (outer.count >= 64 && (to_bytes | from_bytes) < kLineBytes / 2) {
      done = for_each_across_window<16, false, false>(pairs, transfer, step);
    } else if (to_bytes > from_bytes) {
      done = for_each_across_window<4, true, true>(pairs, transfer, step);
    } else {
      done = for_each_across_window<4, true, false>(pairs, transfer, step);
    }
  }
  for (; done < outer.count; ++done)
    for_each_in_window_row<ToBytes, FromBytes>(pairs, transfer, done, step);
}

}  // namespace strew::cpu::STREW_ISA
