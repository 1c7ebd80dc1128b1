#pragma once

#include "backends/cpu/kernels/checked_sum.hpp"
#include "backends/cpu/kernels/segments/tile.hpp"

// From ids to lists of slots.

namespace strew::cpu::STREW_ISA::segment_kernels {

#ifdef __AVX512F__
template <class Vector>
STREW_INLINE unsigned signs_of(Vector lanes) {
  return _mm512_movepi32_mask(bits_as<__m512i>(lanes));
}
#elif defined(__AVX2__)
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
  return _mm256_movemask_ps(bits_as<__m256>(lanes));
}
#endif

inline constexpr int kIdsAtOnce = kVectorBytes == 64 ? 16 : 8;

/// Picks the ids of a range from `kIdsAtOnce` at a time. It is free of branches, since with two
/// threads each keeps an unpredictable half.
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
  /// Whether each of `Count` ids, a multiple of `kIdsAtOnce`, names a segment.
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
    return signs_of(largest != limits) == 0;
  }

  /// As `take_one`, for `kIdsAtOnce`. It writes that many entries of each list. With `Carries`,
  /// the second list gets each step's entry of the `words` in place of its number.
  template <bool AllFit = false, bool Carries = false>
  STREW_INLINE std::int64_t take(std::uint32_t* slots, std::uint32_t* steps, const std::byte* ids,
                                 std::int64_t first_step, const std::byte* words = nullptr) {
    Ids id = half<0>(ids);
    if constexpr (!AllFit) {
      if constexpr (sizeof(Index) == 8) misread_ |= half<1>(ids) ^ id >> 31;
      id += id >> 31 & static_cast<std::int32_t>(range_.wrap);
      any_ |= id;
      largest_ = id > largest_ ? id : largest_;
    }
    const Words slot = bits_as<Words>(id) - static_cast<std::uint32_t>(range_.first);
    const auto last_slot = static_cast<std::uint32_t>(range_.end - range_.first - 1);
#ifdef __AVX512F__
    const __mmask16 kept =
        _mm512_cmple_epu32_mask(bits_as<__m512i>(slot), bits_as<__m512i>(splat<16>(last_slot)));
    const auto list = [kept](std::uint32_t* to, Words lanes) __attribute__((always_inline)) {
      // With zeros in the other lanes, Zen 4 and 5 would wait for the register's last value.
      const auto all = bits_as<__m512i>(lanes);
      write_at(to, _mm512_mask_compress_epi32(all, kept, all));
    };
    list(slots, slot);
    list(steps, Carries ? read_as<Words>(words) : steps_from(first_step));
#else
    static constexpr LaneLists<Index> kLists;
    const unsigned kept = signs_of(slot <= last_slot);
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
#endif
    return __builtin_popcount(kept);
  }

  /// As `take`, for ids that all fit a range of every segment.
  STREW_INLINE static void take_all(std::uint32_t* slots, std::uint32_t* steps,
                                    const std::byte* ids, std::int64_t first_step) {
    Ids id = half<0>(ids);
#ifndef __AVX512F__
    if constexpr (sizeof(Index) == 8) id = __builtin_shufflevector(id, id, 0, 1, 4, 5, 2, 3, 6, 7);
#endif
    write_at(slots, id);
    write_at(steps, steps_from(first_step));
  }

  [[nodiscard]] STREW_INLINE Selection found(std::int64_t count) const {
    return {count, has_negative_ || signs_of(any_) != 0,
            has_beyond_ || signs_of(largest_ >= static_cast<std::int32_t>(range_.segments)) != 0,
            signs_of(misread_ != 0) != 0};
  }

 private:
  using Ids = Lanes<std::int32_t, kIdsAtOnce>;
  using Words = Lanes<std::uint32_t, kIdsAtOnce>;

  STREW_INLINE static Words steps_from(std::int64_t first) {
    return make_lanes<std::uint32_t, kIdsAtOnce>([](std::uint32_t lane) { return lane; }) +
           static_cast<std::uint32_t>(first);
  }

  // The low or the high 32 bits of each id.
  template <int High>
  STREW_INLINE static Ids half(const std::byte* ids) {
    if constexpr (sizeof(Index) == 4) return read_as<Ids>(ids);
#ifdef __AVX512F__
    return unzip<High, kIdsAtOnce>(ids);
#else
    return bits_as<Ids>(_mm256_shuffle_ps(read_as<__m256>(ids), read_as<__m256>(ids + sizeof(Ids)),
                                          High != 0 ? 0xDD : 0x88));
#endif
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

/// For a loop that takes `kIdsAtOnce` ids from the `i`th on.
template <class Index, bool WithUpcoming = true>
STREW_INLINE void prefetch_ids(const IdSpan& ids, std::int64_t i, const Upcoming& upcoming) {
#pragma GCC unroll 2
  for (std::int64_t j = 0; j < kIdsAtOnce; j += 8) {
    __builtin_prefetch(ids.data + (i + j) * sizeof(Index) + kScanBytesAhead);
    if (WithUpcoming) __builtin_prefetch(upcoming.first + (i + j) * upcoming.stride);
  }
}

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
    for (std::int64_t at = 0; at < kAtOnce; at += kIdsAtOnce) {
      const std::int64_t j = i + at;
      prefetch_ids<Index>(ids, j, upcoming);
      selector.take_all(slots + j, steps + j, ids.data + j * sizeof(Index), ids.first_step + j);
    }
  }
  for (; i + kIdsAtOnce <= ids.count; i += kIdsAtOnce) {
    prefetch_ids<Index>(ids, i, upcoming);
    kept +=
        selector.take(slots + kept, steps + kept, ids.data + i * sizeof(Index), ids.first_step + i);
  }
  for (; i < ids.count; ++i) {
    kept += selector.take_one(slots + kept, steps + kept, ids.data + i * sizeof(Index),
                              ids.first_step + i);
  }
  return selector.found(kept);
}

}  // namespace strew::cpu::STREW_ISA::segment_kernels
