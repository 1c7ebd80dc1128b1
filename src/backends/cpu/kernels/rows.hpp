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

}  // namespace strew::cpu::STREW_ISA
