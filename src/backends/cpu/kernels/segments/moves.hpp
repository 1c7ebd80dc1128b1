#pragma once

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

// Kernels that read listed rows or fill dense arrays, and know no element type.

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Calls `body<N>(i)` for each whole group of `N` of `count` elements, then `body<1>(i)`.
template <int N, class Body>
STREW_INLINE void in_lanes(std::int64_t count, Body body) {
  std::int64_t i = 0;
#pragma GCC unroll 2
  for (; i + N <= count; i += N) body.template operator()<N>(i);
  for (; i < count; ++i) body.template operator()<1>(i);
}

/// Asks for a tile of the listed row `ahead` after row i. The first line of a wide one waits for
/// its page's address, and would hold up the others, so it is asked for earlier still.
template <class Row>
STREW_INLINE void prefetch_listed(const Row& tile, const std::byte* columns, const ListedRows& rows,
                                  std::int64_t i, std::int64_t ahead) {
  if constexpr (Row::kBytes >= 2 * kLineBytes)
    prefetch_line(columns + rows.rows[i + lesser(2 * ahead, kListPadding)] * rows.unit);
  tile.prefetch(columns + rows.rows[i + ahead] * rows.unit);
}

/// Whether a tile of so many bytes reads the rows as one stretch of memory.
STREW_INLINE bool are_in_sequence(const ListedRows& rows, std::int64_t tile_bytes) {
  return rows.is_ramp && rows.unit > 0 && rows.unit <= tile_bytes;
}

/// Calls `visit(the tile's columns, the entry of the list)` on the rows from `i` up to `end`. With
/// `InSequence` it needs no list, and prefetches to the first-level cache.
template <bool InSequence, class Row, class Visit>
STREW_INLINE void for_each_row(const Row& tile, const std::byte* columns, const ListedRows& rows,
                               std::int64_t i, std::int64_t end, std::int64_t ahead, Visit visit) {
  if constexpr (InSequence) {
    const std::int64_t bytes_ahead = kScanBytesAhead;
    const std::byte* row = columns + i * rows.unit;
#pragma GCC unroll 2
    for (; i < end; ++i, row += rows.unit) {
#pragma GCC unroll 8
      for (std::int64_t at = 0; at < Row::kBytes; at += kLineBytes)
        __builtin_prefetch(row + at + bytes_ahead);
      visit(row, static_cast<std::uint32_t>(i));
    }
  } else {
    for (; i < end; ++i) {
      if (rows.is_cold) prefetch_listed(tile, columns, rows, i, ahead);
      visit(columns + rows.rows[i] * rows.unit, rows.rows[i]);
    }
  }
}

template <class Copy>
[[gnu::noinline]] void gather_with(std::byte* to, const ListedRows rows, Copy copy) {
  const std::int64_t ahead = rows_ahead(rows.width);
  if (!rows.is_cold) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < rows.count; ++i, to += rows.width)
      copy(to, rows.first + rows.rows[i] * rows.unit);
    return;
  }
  for (std::int64_t i = 0; i < rows.count; ++i, to += rows.width) {
    const std::byte* later = rows.first + rows.rows[i + ahead] * rows.unit;
    prefetch_line(later);
    for (std::int64_t at = rows.width - 1; at > 8; at -= kLineBytes) prefetch_line(later + at);
    copy(to, rows.first + rows.rows[i] * rows.unit);
  }
}

// Calls `visit(copy)` with a way to copy rows of so many bytes. Those of `N` or more, but fewer
// than twice that, are two pieces that may overlap.
template <int N = 1, class Visit>
STREW_INLINE void with_row_copy(std::int64_t bytes, Visit visit) {
  using Piece = Lanes<std::uint8_t, N>;
  const std::int64_t last = bytes - N;
  if (last == 0) {
    visit([](std::byte* row, const std::byte* from) { write_at(row, read_as<Piece>(from)); });
  } else if (last < N) {
    visit([last](std::byte* row, const std::byte* from) {
      write_at(row, read_as<Piece>(from));
      write_at(row + last, read_as<Piece>(from + last));
    });
  } else if constexpr (N < kVectorBytes) {
    with_row_copy<2 * N>(bytes, visit);
  } else {
    visit([last](std::byte* row, const std::byte* from) {
      for (std::int64_t at = 0; at < last; at += N) write_at(row + at, read_as<Piece>(from + at));
      write_at(row + last, read_as<Piece>(from + last));
    });
  }
}

inline void gather(std::byte* to, const ListedRows& rows) {
  with_row_copy(rows.width, [&](auto copy) { gather_with(to, rows, copy); });
}

inline void scatter(const ListedRows& given, const std::byte* from) {
  with_row_copy(given.width, [rows = given, from](auto copy) {
    auto* first = const_cast<std::byte*>(rows.first);
    for (std::int64_t i = 0; i < rows.count; ++i)
      copy(first + rows.rows[i] * rows.unit, from + i * rows.width);
  });
}

// Each row may write up to a vector past its end.
template <int N = kLanes<std::uint32_t>>
void repeat(std::uint32_t* to, const std::uint32_t* from, std::int64_t count, std::int64_t width) {
  if constexpr (N > 4) {
    if (width <= N / 2) return repeat<N / 2>(to, from, count, width);
  }
  for (std::int64_t i = 0; i < count; ++i, to += width) {
    const auto lanes = splat<N>(from[i]);
    write_at(to, lanes);
    for (std::int64_t column = N; column < width; column += N) write_at(to + column, lanes);
  }
}

inline void fill(std::byte* to, std::int64_t bytes, std::uint64_t pattern) {
  const auto lanes = splat<kLanes<std::uint64_t>>(pattern);
  std::int64_t at = 0;
#pragma GCC unroll 4
  for (; at + kVectorBytes <= bytes; at += kVectorBytes) write_at(to + at, lanes);
  for (; at + 8 <= bytes; at += 8) write_at(to + at, pattern);
  for (; at < bytes; ++at, pattern >>= 8U) to[at] = static_cast<std::byte>(pattern);
}

// It may write up to a vector past the end.
inline void count_from(std::uint32_t* to, std::uint32_t first, std::uint32_t stride,
                       std::int64_t count) {
  constexpr int kN = kLanes<std::uint32_t>;
  auto lanes = make_lanes<std::uint32_t, kN>([=](int lane) { return first + lane * stride; });
  for (std::int64_t i = 0; i < count; i += kN, lanes += kN * stride) write_at(to + i, lanes);
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
