#pragma once

#include "backends/cpu/kernels/segments/tile.hpp"

// From sorted ids to runs, and back.

namespace strew::cpu::STREW_ISA::segment_kernels {

/// Notes where runs begin in some ids, which must ascend from `previous` to `last`.
template <class Index>
struct RunFinder {
  static constexpr std::int64_t kAtOnce = 64;

  std::int64_t previous;
  std::int64_t last;
  /// Not 0 unless the runs are so long that `kAtOnce` ids seldom hold a change.
  std::uint64_t expects_changes;

  STREW_INLINE bool take_one(std::int64_t* offsets, const IdSpan& ids, std::int64_t i) {
    const std::int64_t id = read_as<Index>(ids.data + i * sizeof(Index));
    if (id < previous || id > last || id < 0) return false;
    while (previous < id) offsets[++previous] = ids.first_step + i;
    return true;
  }

  /// Takes `kAtOnce`, after at least one other. No processor can predict how many runs begin among
  /// them, or how many segments are empty. So it takes four changes at a time, where the last id
  /// stands in for those that are lacking, and each writes entries that later ones may overwrite.
  STREW_INLINE bool take(std::int64_t* offsets, const IdSpan& ids, std::int64_t i) {
    constexpr std::uint64_t kLastId = std::uint64_t{1} << (kAtOnce - 1);
    const std::byte* first = ids.data + i * sizeof(Index);
    std::uint64_t changes = find_changes(first);
    if ((changes | expects_changes) == 0) return true;
    do {
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j, changes &= changes - 1) {
        const std::int64_t at = __builtin_ctzll(changes | kLastId);
        const std::int64_t id = read_as<Index>(first + at * sizeof(Index));
        if (static_cast<std::uint64_t>(id) - previous > kWritten || id > last - kWritten)
            [[unlikely]] {
          if (!take_one(offsets, ids, i + at)) return false;
          continue;
        }
        write_at(offsets + previous + 1, splat<kWritten>(ids.first_step + i + at));
        previous = id;
      }
    } while (changes != 0);
    return true;
  }

 private:
  static constexpr int kWritten = kLanes<std::int64_t>;

  // One bit for each id, set where it differs from the one before it.
  STREW_INLINE static std::uint64_t find_changes(const std::byte* ids) {
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kAtOnce * sizeof(Index); at += kLineBytes)
      __builtin_prefetch(ids + at + kStretchBytesAhead);
    std::uint64_t same = 0;
#if defined(__AVX512F__)
#pragma GCC unroll 8
    for (int i = 0; i < kAtOnce; i += kLanes<Index>) {
      const auto own = read_as<__m512i>(ids + i * sizeof(Index));
      const auto before = read_as<__m512i>(ids + i * sizeof(Index) - sizeof(Index));
      const std::uint64_t equal = sizeof(Index) == 4 ? _mm512_cmpeq_epi32_mask(own, before)
                                                     : _mm512_cmpeq_epi64_mask(own, before);
      same |= equal << i;
    }
#elif defined(__AVX2__)
    const auto equal = [ids](int vector) __attribute__((always_inline)) {
      using Vector = Lanes<Index, 32 / sizeof(Index)>;
      const std::byte* at = ids + vector * sizeof(Vector);
      return bits_as<__m256i>(read_as<Vector>(at) == read_as<Vector>(at - sizeof(Index)));
    };
    // Eight flags of 32 bits. Those of wider ids are packed half by half.
    const auto eight = [&](int i) __attribute__((always_inline)) {
      if constexpr (sizeof(Index) == 4) return equal(i);
      return _mm256_packs_epi32(equal(2 * i), equal(2 * i + 1));
    };
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const int i = 4 * half;
      __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(eight(i), eight(i + 1)),
                                         _mm256_packs_epi32(eight(i + 2), eight(i + 3)));
      bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
      if constexpr (sizeof(Index) == 8)
        bytes = _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(bytes, 0xD8), 0xD8);
      same |= std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(bytes))} << 32 * half;
    }
#else
#pragma GCC unroll 8
    for (int i = 0; i < kAtOnce; ++i) {
      const std::byte* at = ids + i * sizeof(Index);
      same |= std::uint64_t{read_as<Index>(at) == read_as<Index>(at - sizeof(Index))} << i;
    }
#endif
    return ~same;
  }
};

template <class Index>
bool find_runs(std::int64_t* offsets, const IdSpan& given, std::int64_t previous,
               std::int64_t last) {
  using Finder = RunFinder<Index>;
  const IdSpan ids = given;
  Finder rest{previous, last, (last - previous) * 4 * Finder::kAtOnce > ids.count ? 1U : 0U};
  if (ids.count > 0 && !rest.take_one(offsets, ids, 0)) return false;

  // Each stretch writes only the entries after the last id of the one before it.
  const std::int64_t length =
      (ids.count - 1) / kStretchesAtOnce / Finder::kAtOnce * Finder::kAtOnce;
  Finder finders[kStretchesAtOnce];
  for (int s = 0; s < kStretchesAtOnce && length > 0; ++s) {
    finders[s] = rest;
    finders[s].last = read_as<Index>(ids.data + (s + 1) * length * sizeof(Index));
    if (finders[s].last < rest.previous || finders[s].last > last) return false;
    rest.previous = finders[s].last;
  }
  for (std::int64_t i = 1; i <= length; i += Finder::kAtOnce) {
    for (int s = 0; s < kStretchesAtOnce; ++s) {
      Finder finder = finders[s];
      if (!finder.take(offsets, ids, s * length + i)) return false;
      finders[s] = finder;
    }
  }
  for (int s = 0; s < kStretchesAtOnce && length > 0; ++s) {
    if (finders[s].previous != finders[s].last) return false;
  }

  std::int64_t i = 1 + kStretchesAtOnce * length;
  for (; i + Finder::kAtOnce <= ids.count; i += Finder::kAtOnce) {
    if (!rest.take(offsets, ids, i)) return false;
  }
  for (; i < ids.count; ++i) {
    if (!rest.take_one(offsets, ids, i)) return false;
  }
  return rest.previous == last;
}

template <class Index>
bool ascend(const IdSpan& given) {
  constexpr int kN = kLanes<Index>;
  constexpr std::int64_t kLine = kLineBytes / sizeof(Index);
  using Vector = Lanes<Index, kN>;
  const IdSpan ids = given;
  const auto at = [&](std::int64_t i) { return ids.data + i * sizeof(Index); };
  const std::int64_t length = (ids.count - 1) / kStretchesAtOnce / kLine * kLine;
  Vector falls{};
  for (std::int64_t line = 0; line < length; line += kLine) {
#pragma GCC unroll 4
    for (int s = 0; s < kStretchesAtOnce; ++s) {
      const std::int64_t first = s * length + line;
      __builtin_prefetch(at(first) + kStretchBytesAhead);
#pragma GCC unroll 4
      for (std::int64_t i = first; i < first + kLine; i += kN)
        falls |= read_as<Vector>(at(i + 1)) < read_as<Vector>(at(i));
    }
  }
  bool fell = false;
  for (int lane = 0; lane < kN; ++lane) fell |= falls[lane] != 0;
  for (std::int64_t i = kStretchesAtOnce * length; i + 1 < ids.count; ++i)
    fell |= read_as<Index>(at(i + 1)) < read_as<Index>(at(i));
  return !fell;
}

// Each run may write past its end, where the next one overwrites it.
inline void list_slots(std::uint32_t* slots, const Runs& given, std::int64_t count) {
  constexpr int kN = kLanes<std::uint32_t> < 8 ? kLanes<std::uint32_t> : 8;
  const Runs runs = given;
  std::int64_t i = 0;
  for (std::int64_t slot = 0; slot < runs.count; ++slot) {
    const std::int64_t end = lesser(runs.offsets[slot + 1] - runs.first, count);
    const auto lanes = splat<kN>(static_cast<std::uint32_t>(slot));
    do {
      write_at(slots + i, lanes);
      i += kN;
    } while (i < end);
    i = greater<std::int64_t>(end, 0);
  }
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
