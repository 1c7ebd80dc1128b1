#pragma once

#include "backends/cpu/kernels/segments/tile.hpp"

// From ids to slots and runs, and back.

namespace strew::cpu::STREW_ISA::segment_kernels {

#ifdef __AVX2__
// Where id i of eight lies among the lanes. Those of 64 bits are packed half by half.
template <class Index>
constexpr int lane_of(int i) {
  return sizeof(Index) == 4 ? i : (i & 1) | (i & 2) << 1 | (i & 4) >> 1;
}

// For each set of lanes, in the order of their ids: the lane, and above it the id's number.
template <class Index>
struct LaneLists {
  std::uint8_t lanes[256][8] = {};

  constexpr LaneLists() {
    for (int set = 0; set < 256; ++set) {
      for (int i = 0, kept = 0; i < 8; ++i) {
        const int lane = lane_of<Index>(i);
        if ((set >> lane & 1) != 0) lanes[set][kept++] = static_cast<std::uint8_t>(lane | i << 3);
      }
    }
  }
};

template <class Vector>
STREW_INLINE unsigned signs_of(Vector lanes) {
  if constexpr (sizeof(lanes[0]) == 4) return _mm256_movemask_ps(bits_as<__m256>(lanes));
  return _mm256_movemask_pd(bits_as<__m256d>(lanes));
}
#endif

/// Picks the ids of a range from eight at a time. It is free of branches, since with two threads
/// each keeps an unpredictable half.
template <class Index>
class Selector {
 public:
  STREW_INLINE explicit Selector(const SelectedRange& range) : range_(range) {}

  /// Lists the slot and the step if the id is in the range, and returns how many that was.
  STREW_INLINE std::int64_t take_one(std::uint32_t* slot, std::uint32_t* step, const std::byte* at,
                                     std::int64_t number) {
    const std::int64_t given = read_as<Index>(at);
    const std::int64_t id = given + (given >> 63 & range_.wrap);
    const std::uint64_t offset = static_cast<std::uint64_t>(id) - range_.first;
    has_negative_ |= id < 0;
    has_beyond_ |= id >= range_.segments;
    *slot = static_cast<std::uint32_t>(offset);
    *step = static_cast<std::uint32_t>(number);
    return offset < static_cast<std::uint64_t>(range_.end - range_.first) ? 1 : 0;
  }

#ifdef __AVX2__
  /// Whether each of `Count` ids, a multiple of eight, names a segment.
  template <std::int64_t Count>
  STREW_INLINE bool all_fit(const std::byte* ids) const {
    // The largest of each 32 bits, where the high half of a wider id may only be 0.
    const auto last = static_cast<Index>(range_.segments - 1);
    const auto limits = bits_as<Words>(splat<sizeof(Words) / sizeof(Index)>(last));
    Words largest = limits;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < Count * sizeof(Index); at += sizeof(Words)) {
      const auto words = read_as<Words>(ids + at);
      largest = words > largest ? words : largest;
    }
    return signs_of(largest == limits) == 0xFFU;
  }

  /// As `take_one`, for eight. It writes eight entries of each list. With `Carries`, the second
  /// list gets each step's entry of the eight `words` in place of its number.
  template <bool AllFit = false, bool Carries = false>
  STREW_INLINE std::int64_t take(std::uint32_t* slots, std::uint32_t* steps, const std::byte* ids,
                                 std::int64_t first_step, const std::byte* words = nullptr) {
    static constexpr LaneLists<Index> kLists;
    Ids id = half<0>(ids);
    if constexpr (sizeof(Index) == 8) misread_ |= half<1>(ids) ^ id >> 31;
    if constexpr (!AllFit) id += id >> 31 & static_cast<std::int32_t>(range_.wrap);
    any_ |= id;
    largest_ = id > largest_ ? id : largest_;
    const Words slot = bits_as<Words>(id) - static_cast<std::uint32_t>(range_.first);
    const unsigned kept =
        signs_of(slot <= static_cast<std::uint32_t>(range_.end - range_.first - 1));
    const __m256i lanes =
        _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read_as<std::int64_t>(kLists.lanes[kept])));
    write_at(slots, _mm256_permutevar8x32_epi32(bits_as<__m256i>(slot), lanes));
    const Words numbers = bits_as<Words>(lanes) >> 3U;
    if constexpr (Carries) {
      write_at(steps,
               _mm256_permutevar8x32_epi32(read_as<__m256i>(words), bits_as<__m256i>(numbers)));
    } else {
      write_at(steps, numbers + static_cast<std::uint32_t>(first_step));
    }
    return __builtin_popcount(kept);
  }

  /// As `take`, for eight ids that all fit a range of every segment.
  STREW_INLINE static void take_all(std::uint32_t* slots, std::uint32_t* steps,
                                    const std::byte* ids, std::int64_t first_step) {
    const Ids id = half<0>(ids);
    write_at(slots,
             sizeof(Index) == 4 ? id : __builtin_shufflevector(id, id, 0, 1, 4, 5, 2, 3, 6, 7));
    write_at(steps, Words{0, 1, 2, 3, 4, 5, 6, 7} + static_cast<std::uint32_t>(first_step));
  }

  [[nodiscard]] STREW_INLINE Selection found(std::int64_t count) const {
    return {count, has_negative_ || signs_of(any_) != 0,
            has_beyond_ || signs_of(largest_ >= static_cast<std::int32_t>(range_.segments)) != 0,
            signs_of(misread_ != 0) != 0};
  }

 private:
  using Ids = Lanes<std::int32_t, 8>;
  using Words = Lanes<std::uint32_t, 8>;

  // The low or the high 32 bits of each id.
  template <int High>
  STREW_INLINE static Ids half(const std::byte* ids) {
    if constexpr (sizeof(Index) == 4) return read_as<Ids>(ids);
    return bits_as<Ids>(_mm256_shuffle_ps(read_as<__m256>(ids), read_as<__m256>(ids + sizeof(Ids)),
                                          High != 0 ? 0xDD : 0x88));
  }

  Ids any_{};
  Ids largest_{};
  Ids misread_{};
#else
  template <std::int64_t Count>
  STREW_INLINE bool all_fit(const std::byte* ids) const {
    bool fit = true;
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      fit &= load<std::uint64_t, Index, 1>(ids + i * sizeof(Index)) <
             static_cast<std::uint64_t>(range_.segments);
    }
    return fit;
  }

  template <bool AllFit = false, bool Carries = false>
  STREW_INLINE std::int64_t take(std::uint32_t* slots, std::uint32_t* steps, const std::byte* ids,
                                 std::int64_t first_step, const std::byte* words = nullptr) {
    std::int64_t kept = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const std::int64_t step = first_step + i;
      kept += take_one(slots + kept, steps + kept, ids + i * sizeof(Index),
                       Carries ? read_as<std::uint32_t>(words + i * sizeof(std::uint32_t)) : step);
    }
    return kept;
  }

  STREW_INLINE void take_all(std::uint32_t* slots, std::uint32_t* steps, const std::byte* ids,
                             std::int64_t first_step) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i)
      take_one(slots + i, steps + i, ids + i * sizeof(Index), first_step + i);
  }

  [[nodiscard]] STREW_INLINE Selection found(std::int64_t count) const {
    return {count, has_negative_, has_beyond_, false};
  }

 private:
#endif
  const SelectedRange range_;
  bool has_negative_ = false;
  bool has_beyond_ = false;
};

template <class Index>
Selection select(std::uint32_t* slots, std::uint32_t* steps, const IdSpan& given,
                 const SelectedRange& range, const Upcoming upcoming) {
  const IdSpan ids = given;
  Selector<Index> selector(range);
  std::int64_t kept = 0;
  std::int64_t i = 0;
  // For as long as every id is kept, none need be moved.
  constexpr std::int64_t kAtOnce = 32;
  const bool takes_all = range.end - range.first == range.segments;
  for (; takes_all && i + kAtOnce <= ids.count &&
         selector.template all_fit<kAtOnce>(ids.data + i * sizeof(Index));
       kept = i += kAtOnce) {
#pragma GCC unroll 4
    for (std::int64_t j = 0; j < kAtOnce; j += 8) {
      const std::byte* eight = ids.data + (i + j) * sizeof(Index);
      __builtin_prefetch(eight + kScanBytesAhead);
      __builtin_prefetch(upcoming.first + (i + j) * upcoming.stride);
      selector.take_all(slots + i + j, steps + i + j, eight, ids.first_step + i + j);
    }
  }
  for (; i + 8 <= ids.count; i += 8) {
    const std::byte* eight = ids.data + i * sizeof(Index);
    __builtin_prefetch(eight + kScanBytesAhead);
    __builtin_prefetch(upcoming.first + i * upcoming.stride);
    kept += selector.take(slots + kept, steps + kept, eight, ids.first_step + i);
  }
  for (; i < ids.count; ++i) {
    kept += selector.take_one(slots + kept, steps + kept, ids.data + i * sizeof(Index),
                              ids.first_step + i);
  }
  return selector.found(kept);
}

/// Notes where runs begin in some ids, which must ascend from `previous` to `last`.
template <class Index>
struct RunFinder {
  static constexpr std::int64_t kAtOnce = 64;

  std::int64_t previous;
  std::int64_t last;

  STREW_INLINE bool take_one(std::int64_t* offsets, const IdSpan& ids, std::int64_t i) {
    const std::int64_t id = read_as<Index>(ids.data + i * sizeof(Index));
    if (id < previous || id > last || id < 0) return false;
    while (previous < id) offsets[++previous] = ids.first_step + i;
    return true;
  }

  /// Takes `kAtOnce`, after at least one other.
  STREW_INLINE bool take(std::int64_t* offsets, const IdSpan& ids, std::int64_t i) {
    std::uint64_t changes = find_changes(ids.data + i * sizeof(Index));
    for (; changes != 0; changes &= changes - 1) {
      if (!take_one(offsets, ids, i + __builtin_ctzll(changes))) return false;
    }
    return true;
  }

 private:
  // One bit for each id, set where it differs from the one before it.
  STREW_INLINE static std::uint64_t find_changes(const std::byte* ids) {
    std::uint64_t same = 0;
#ifdef __AVX2__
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
  Finder rest{previous, last};
  if (ids.count > 0 && !rest.take_one(offsets, ids, 0)) return false;

  // Each stretch writes only the entries after the last id of the one before it.
  const std::int64_t length =
      (ids.count - 1) / kStretchesAtOnce / Finder::kAtOnce * Finder::kAtOnce;
  Finder finders[kStretchesAtOnce];
  for (int s = 0; s < kStretchesAtOnce && length > 0; ++s) {
    finders[s] = {rest.previous, read_as<Index>(ids.data + (s + 1) * length * sizeof(Index))};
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

// Each run may write past its end, where the next one overwrites it.
inline void list_slots(std::uint32_t* slots, const Runs& given, std::int64_t count) {
  constexpr int kN = kLanes<std::uint32_t>;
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
