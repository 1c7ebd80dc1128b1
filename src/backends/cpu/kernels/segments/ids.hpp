#pragma once

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/segments/folds.hpp"
#include "backends/cpu/kernels/segments/kernels.hpp"

// From ids to slots and runs, and back.

namespace strew::cpu::STREW_ISA::segment_kernels {

// Ids are read so fast that the processor's own prefetching falls behind.
constexpr std::int64_t kIdBytesAhead = 4096;

#ifdef __AVX2__
// For each set of 8 lanes, their numbers in ascending order.
struct LaneLists {
  std::uint8_t lanes[256][8] = {};

  constexpr LaneLists() {
    for (int set = 0; set < 256; ++set) {
      for (int lane = 0, kept = 0; lane < 8; ++lane) {
        if ((set >> lane & 1) != 0) lanes[set][kept++] = static_cast<std::uint8_t>(lane);
      }
    }
  }
};
constexpr LaneLists kLaneLists;

using EightWords = Lanes<std::uint32_t, 8>;

template <class Vector>
STREW_INLINE unsigned signs_of(Vector lanes) {
  if constexpr (sizeof(lanes[0]) == 4) return _mm256_movemask_ps(bits_as<__m256>(lanes));
  return _mm256_movemask_pd(bits_as<__m256d>(lanes));
}

// Eight ids as int32. One that does not fit stays outside 0 to INT32_MAX, on its own side.
template <class Index>
STREW_INLINE Lanes<std::int32_t, 8> eight_ids(const std::byte* ids) {
  using Ids = Lanes<std::int32_t, 8>;
  if constexpr (sizeof(Index) == 4) return read_as<Ids>(ids);
  const auto first = read_as<Ids>(ids);
  const auto second = read_as<Ids>(ids + sizeof(Ids));
  const auto low =
      bits_as<Ids>(_mm256_shuffle_ps(bits_as<__m256>(first), bits_as<__m256>(second), 0x88));
  const auto high =
      bits_as<Ids>(_mm256_shuffle_ps(bits_as<__m256>(first), bits_as<__m256>(second), 0xDD));
  const Ids saturated = high == low >> 31 ? low : (high >> 31) ^ INT32_MAX;
  return bits_as<Ids>(_mm256_permute4x64_epi64(bits_as<__m256i>(saturated), 0xD8));
}
#endif

// Free of branches: with two threads, each keeps an unpredictable half.
template <class Index>
Selection select(std::uint32_t* slots, std::uint32_t* steps, const IdSpan& given,
                 const SelectedRange& wanted, const Upcoming upcoming) {
  const IdSpan ids = given;
  const SelectedRange range = wanted;
  Selection found{0, false, false};
  std::int64_t i = 0;
#ifdef __AVX2__
  using Ids = Lanes<std::int32_t, 8>;
  Ids any{};
  Ids largest{};
  const auto first = static_cast<std::uint32_t>(range.first);
  const auto last = static_cast<std::uint32_t>(range.end - range.first - 1);
  EightWords step = EightWords{} + static_cast<std::uint32_t>(ids.first_step);
  for (; range.first < range.end && i + 8 <= ids.count; i += 8, step += 8) {
    __builtin_prefetch(ids.data + i * sizeof(Index) + kIdBytesAhead);
    __builtin_prefetch(upcoming.first + i * upcoming.stride);
    const Ids id = eight_ids<Index>(ids.data + i * sizeof(Index));
    any |= id;
    largest = id > largest ? id : largest;
    const EightWords slot = bits_as<EightWords>(id) - first;
    const unsigned kept = signs_of(slot | (last - slot)) ^ 0xFFU;
    const __m256i lanes =
        _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read_as<std::int64_t>(kLaneLists.lanes[kept])));
    write_at(slots + found.count, _mm256_permutevar8x32_epi32(bits_as<__m256i>(slot), lanes));
    write_at(steps + found.count, step + bits_as<EightWords>(lanes));
    found.count += __builtin_popcount(kept);
  }
  found.has_negative = signs_of(any) != 0;
  found.has_beyond = signs_of(largest >= static_cast<std::int32_t>(range.segments)) != 0;
#endif
  const auto size = static_cast<std::uint64_t>(range.end - range.first);
  for (; i < ids.count; ++i) {
    if (i % 8 == 0) __builtin_prefetch(upcoming.first + i * upcoming.stride);
    const std::int64_t id = read_as<Index>(ids.data + i * sizeof(Index));
    const std::uint64_t slot = static_cast<std::uint64_t>(id) - range.first;
    found.has_negative |= id < 0;
    found.has_beyond |= id >= range.segments;
    slots[found.count] = static_cast<std::uint32_t>(slot);
    steps[found.count] = static_cast<std::uint32_t>(ids.first_step + i);
    found.count += slot < size ? 1 : 0;
  }
  return found;
}

// One bit for each of 64 ids, set where it differs from the one before it.
template <class Index>
STREW_INLINE std::uint64_t find_changes(const std::byte* ids) {
  std::uint64_t same = 0;
#ifdef __AVX2__
  constexpr int kN = 32 / sizeof(Index);
#pragma GCC unroll 16
  for (int i = 0; i < 64; i += kN) {
    const std::byte* at = ids + i * sizeof(Index);
    if (i * sizeof(Index) % kLineBytes == 0) __builtin_prefetch(at + kIdBytesAhead);
    const auto equal =
        read_as<Lanes<Index, kN>>(at) == read_as<Lanes<Index, kN>>(at - sizeof(Index));
    same |= std::uint64_t{signs_of(equal)} << i;
  }
#else
#pragma GCC unroll 8
  for (int i = 0; i < 64; ++i) {
    const std::byte* at = ids + i * sizeof(Index);
    same |= std::uint64_t{read_as<Index>(at) == read_as<Index>(at - sizeof(Index))} << i;
  }
#endif
  return ~same;
}

template <class Index>
bool find_runs(std::int64_t* offsets, const IdSpan& given, std::int64_t previous,
               std::int64_t last) {
  const IdSpan ids = given;
  const auto note = [&](std::int64_t i) __attribute__((always_inline)) {
    const std::int64_t id = read_as<Index>(ids.data + i * sizeof(Index));
    if (id < previous || id > last || id < 0) return false;
    while (previous < id) offsets[++previous] = ids.first_step + i;
    return true;
  };
  if (ids.count > 0 && !note(0)) return false;
  std::int64_t i = 1;
  for (; i + 64 <= ids.count; i += 64) {
    std::uint64_t changes = find_changes<Index>(ids.data + i * sizeof(Index));
    for (; changes != 0; changes &= changes - 1) {
      if (!note(i + __builtin_ctzll(changes))) return false;
    }
  }
  for (; i < ids.count; ++i) {
    if (!note(i)) return false;
  }
  return previous == last;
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
