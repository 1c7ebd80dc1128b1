#pragma once

#include <cstddef>
#include <cstdint>

#include "base/portable.hpp"

namespace strew::cpu {

inline constexpr std::int64_t kLineBytes = 64;

// How far ahead the kernels prefetch. All distances follow from `kBytesAhead`, which `machine.cpp`
// works out from the caches as the library loads. The examples are for a first level of 32 KiB.

/// So much must be on its way from memory to keep a core fed: 8 KiB. It is a multiple of 4 KiB.
extern const std::int64_t kBytesAhead;
/// Far enough for memory, and near enough to stay in the first-level cache: 2 KiB.
extern const std::int64_t kNearBytesAhead;
/// The same for a loop that does little but read, such as one over ids: 4 KiB.
extern const std::int64_t kScanBytesAhead;
/// No kernel prefetches for a pair much further on than this: 128.
extern const std::int64_t kMostPairsAhead;
/// What that is at most on any processor, for the sizes of arrays.
inline constexpr std::int64_t kRoomForPairsAhead = 256;

/// A core reads this many distant stretches in turn faster than it reads one.
inline constexpr int kStretchesAtOnce = 4;
/// How far to prefetch in each of them. It is 0 on a core that foresees them better by itself.
extern const std::int64_t kStretchBytesAhead;

/// Where a tensor's lines are likely to be found.
enum class Level : std::uint8_t { core_cache, shared_cache, memory };

/// Brings a line to the second-level cache, which can await far more misses than the first.
STREW_INLINE void prefetch_line(const void* address) { __builtin_prefetch(address, 0, 2); }

/// For what is read in sequence, which the processor fetches from memory by itself, but not to the
/// first-level cache.
STREW_INLINE void prefetch_sequence(const std::byte* current) {
  __builtin_prefetch(current + kNearBytesAhead);
}

template <std::int64_t Bytes>
STREW_INLINE void prefetch_bytes(const std::byte* first) {
#pragma GCC unroll 8
  for (std::int64_t offset = 0; offset < Bytes; offset += kLineBytes) prefetch_line(first + offset);
  if (Bytes >= kLineBytes) prefetch_line(first + Bytes - 1);
}

}  // namespace strew::cpu
