#pragma once

#include "backends/cpu/kernels/rows.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Copies contiguous rows as bytes, whatever their elements.

namespace strew::cpu::STREW_ISA {

using Bytes = Lanes<std::uint8_t, kVectorBytes>;

// From here on the C library's copy is faster than a loop.
constexpr std::int64_t kLongCopyBytes = 4096;

// Copies from `N` to `2 * N` bytes, or fewer, as two pieces that may overlap.
template <int N>
STREW_INLINE void copy_ends(std::byte* to, const std::byte* from, std::int64_t bytes) {
  if (bytes >= N) {
    write_at(to, read_as<Lanes<std::uint8_t, N>>(from));
    write_at(to + bytes - N, read_as<Lanes<std::uint8_t, N>>(from + bytes - N));
  } else if constexpr (N > 1) {
    copy_ends<N / 2>(to, from, bytes);
  }
}

STREW_INLINE void copy_line(std::byte* to, const std::byte* from) {
#pragma GCC unroll 4
  for (int i = 0; i < kLineBytes; i += kVectorBytes) write_at(to + i, read_as<Bytes>(from + i));
}

STREW_INLINE void copy_part_of_line(std::byte* to, const std::byte* from, std::int64_t bytes) {
  if constexpr (kVectorBytes < kLineBytes / 2) {
    if (bytes > kLineBytes / 2) {
      copy_ends<16>(to, from, kLineBytes / 2);
      return copy_ends<16>(to + bytes - kLineBytes / 2, from + bytes - kLineBytes / 2,
                           kLineBytes / 2);
    }
  }
  copy_ends<(kVectorBytes < kLineBytes / 2 ? kVectorBytes : kLineBytes / 2)>(to, from, bytes);
}

// Writes an aligned line to memory without reading it first, or giving it room in the cache.
STREW_INLINE void copy_line_past_cache(std::byte* to, const std::byte* from) {
#ifdef __aarch64__
  // Arm's only such store takes two registers, and has no intrinsic.
  using Pair = std::byte[2 * kVectorBytes];
#pragma GCC unroll 2
  for (int i = 0; i < kLineBytes; i += sizeof(Pair)) {
    asm("stnp %q1, %q2, %0"
        : "=Q"(*reinterpret_cast<Pair*>(to + i))
        : "w"(read_as<Bytes>(from + i)), "w"(read_as<Bytes>(from + i + kVectorBytes)));
  }
#else
#pragma GCC unroll 4
  for (int i = 0; i < kLineBytes; i += kVectorBytes) {
#if defined(__AVX512F__)
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + i), read_as<__m512i>(from + i));
#elif defined(__AVX2__)
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + i), read_as<__m256i>(from + i));
#elif defined(__x86_64__)
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), read_as<__m128i>(from + i));
#else
    write_at(to + i, read_as<Bytes>(from + i));
#endif
  }
#endif
}

template <bool Prefetches>
struct CopyRow {
  std::int64_t bytes;

  STREW_INLINE void operator()(const RowPair rows) const {
    std::int64_t done = 0;
#pragma GCC unroll 2
    for (; done + kLineBytes <= bytes; done += kLineBytes) {
      if (Prefetches) rows.prefetch(done, done);
      copy_line(rows.to + done, rows.from + done);
    }
    if (Prefetches) rows.prefetch(bytes - 1, bytes - 1);
    if (done == bytes) return;
    if (Prefetches) rows.prefetch(done, done);
    copy_part_of_line(rows.to + done, rows.from + done, bytes - done);
  }
};

// For rows of `N` to `2 * N` bytes.
template <int N>
struct CopyShortRow {
  std::int64_t bytes;

  STREW_INLINE void operator()(std::byte* to, const std::byte* from) const {
    constexpr int kPiece = N < kVectorBytes ? N : kVectorBytes;
    using Piece = Lanes<std::uint8_t, kPiece>;
#pragma GCC unroll 2
    for (int i = 0; i < N; i += kPiece) {
      write_at(to + i, read_as<Piece>(from + i));
      write_at(to + bytes - N + i, read_as<Piece>(from + bytes - N + i));
    }
  }

  STREW_INLINE void prefetch(const std::byte* row) const {
    prefetch_line(row);
    if (N > 4) prefetch_line(row + bytes - 1);  // a shorter row seldom lies on two lines
  }
};

/// Calls `visit` with the `CopyShortRow` for rows of 2 bytes up to a line.
template <int N = kLineBytes / 2, class Visit>
STREW_INLINE auto with_short_copy(std::int64_t bytes, Visit visit) {
  if constexpr (N > 1) {
    if (bytes <= N) return with_short_copy<N / 2>(bytes, visit);
  }
  return visit(CopyShortRow<N>{bytes});
}

struct CopyLongRow {
  std::int64_t bytes;

  STREW_INLINE void operator()(const RowPair rows) const {
    __builtin_memcpy(rows.to, rows.from, bytes);
  }
};

// The narrowest store past the cache. The processor joins those that follow each other into lines.
#ifdef __x86_64__
constexpr std::int64_t kPastCacheBytes = 16;
#else
constexpr std::int64_t kPastCacheBytes = kLineBytes;
#endif

// For rows of at least a line. With `Adjoins`, they follow each other in multiples of
// `kPastCacheBytes`, so that the lines which they share can pass the cache too.
template <bool Adjoins>
struct CopyRowPastCache {
  std::int64_t bytes;

  STREW_INLINE void operator()(const RowPair rows) const {
    const std::byte* later = bytes >= kLongCopyBytes ? rows.from + kBytesAhead : rows.later_from;
    std::int64_t done = -reinterpret_cast<std::intptr_t>(rows.to) & (kLineBytes - 1);
    if (done > 0) copy_part(rows.to, rows.from, done);
    prefetch_line(later);
    for (; done + kLineBytes <= bytes; done += kLineBytes) {
      prefetch_line(later + done + kLineBytes - 1);
      copy_line_past_cache(rows.to + done, rows.from + done);
    }
    if (done < bytes) {
      prefetch_line(later + bytes - 1);
      copy_part(rows.to + done, rows.from + done, bytes - done);
    }
  }

  STREW_INLINE static void copy_part(std::byte* to, const std::byte* from, std::int64_t part) {
#ifdef __x86_64__
    if constexpr (Adjoins) {
      for (std::int64_t i = 0; i < part; i += kPastCacheBytes)
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), read_as<__m128i>(from + i));
      return;
    }
#endif
    copy_part_of_line(to, from, part);
  }
};

// A line that is written in part must be read, and reading it would undo a neighbour's gain.
// Returns false, with nothing copied, if that would be so of many.
STREW_INLINE bool copy_past_cache(const Pairs& pairs, const Transfer& transfer,
                                  std::int64_t bytes) {
  const auto misfit = reinterpret_cast<std::intptr_t>(transfer.to.base) | transfer.to.unit |
                      transfer.outer_window.to_stride | bytes;
  const bool adjoin = transfer.to.unit == bytes && pairs.count > 0 &&
                      pairs.to[pairs.count - 1] - pairs.to[0] == pairs.count - 1;
  if (bytes >= kLongCopyBytes || (misfit & (kLineBytes - 1)) == 0) {
    for_each_row(pairs, transfer, bytes, CopyRowPastCache<false>{bytes});
  } else if (adjoin && bytes >= kLineBytes && (misfit & (kPastCacheBytes - 1)) == 0) {
    for_each_row(pairs, transfer, bytes, CopyRowPastCache<true>{bytes});
  } else {
    return false;
  }
#ifdef __x86_64__
  _mm_sfence();  // on x86, such stores are ordered by nothing else
#endif
  return true;
}

inline void copy_rows(const Pairs& pairs, const Transfer& transfer, std::int64_t bytes) {
  if (transfer.to.bypasses_cache && copy_past_cache(pairs, transfer, bytes)) return;
  if (bytes <= kLineBytes && !(transfer.to.prefetch && transfer.from.prefetch)) {
    with_short_copy(bytes, [&]<int N>(CopyShortRow<N> copy) {
      for_each_short_row<2 * N, 2 * N>(pairs, transfer, copy);
    });
  } else if (bytes >= kLongCopyBytes) {
    for_each_row(pairs, transfer, bytes, CopyLongRow{bytes});
  } else if (transfer.to.prefetch || transfer.from.prefetch) {
    for_each_row(pairs, transfer, bytes, CopyRow<true>{bytes});
  } else {
    for_each_row(pairs, transfer, bytes, CopyRow<false>{bytes});
  }
}

}  // namespace strew::cpu::STREW_ISA
