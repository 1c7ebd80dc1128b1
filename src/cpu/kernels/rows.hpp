#pragma once

#include "cpu/kernels/kernels.hpp"
#include "cpu/kernels/lanes.hpp"

// The loop over pairs of rows that the element kernels share.

namespace strew::cpu::STREW_ISA {

/// How many rows cover the latency of memory.
STREW_INLINE std::int64_t rows_ahead(std::int64_t row_bytes) {
  constexpr std::int64_t kBytesAhead = kMostPairsAhead * kLineBytes;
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
    __builtin_prefetch(later_to + to_offset);
    __builtin_prefetch(later_from + from_offset);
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
  for (std::int64_t plane = 0; plane < transfer.planes.count; ++plane) {
    for (std::int64_t i = 0; i < pairs.count; ++i) {
      const std::int64_t later = later_pair(pairs, i, ahead);
      row({to.base + pairs.to[i] * to.unit, from.base + pairs.from[i] * from.unit,
           to.base + pairs.to[later] * to.unit, from.base + pairs.from[later] * from.unit});
    }
    to.base += transfer.planes.to_stride;
    from.base += transfer.planes.from_stride;
  }
}

}  // namespace strew::cpu::STREW_ISA
