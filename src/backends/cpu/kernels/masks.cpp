#include "backends/cpu/kernels/masks.hpp"

#include <utility>

#include "backends/cpu/kernels/lanes.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Built once per instruction set, with STREW_ISA naming it. Memory limits these kernels, so only
// `blend` uses more than 32 bytes of a vector.

namespace strew::cpu::STREW_ISA {
namespace {

constexpr int kWidest = kVectorBytes < 32 ? kVectorBytes : 32;

STREW_INLINE std::uint64_t pack_word(const std::byte* bytes) {
#ifdef __x86_64__
  std::uint64_t zeros = 0;
#pragma GCC unroll 4
  for (int i = 0; i < kWordBits; i += kWidest) {
    const auto is_zero = read_as<Lanes<std::int8_t, kWidest>>(bytes + i) == 0;
#ifdef __AVX2__
    const int signs = _mm256_movemask_epi8(bits_as<__m256i>(is_zero));
#else
    const int signs = _mm_movemask_epi8(bits_as<__m128i>(is_zero));
#endif
    zeros |= std::uint64_t{static_cast<std::uint32_t>(signs)} << i;
  }
  return ~zeros;
#else
  // Each true byte takes the value of its own bit, and the product adds 8 of them in its top byte.
  constexpr std::uint64_t kOwnBits = 0x8040201008040201;
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t word = 0;
#pragma GCC unroll 4
  for (int i = 0; i < kWordBits; i += 16) {
    const auto is_true = read_as<Lanes<std::int8_t, 16>>(bytes + i) != 0;
    const auto halves = bits_as<Lanes<std::uint64_t, 2>>(is_true) & kOwnBits;
    word |= (halves[0] * kOnes >> 56U | halves[1] * kOnes >> 56U << 8U) << i;
  }
  return word;
#endif
}

std::int64_t pack(std::uint64_t* words, const std::byte* bytes, std::int64_t count) {
  std::int64_t set = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    words[i] = pack_word(bytes + i * kWordBits);
    set += __builtin_popcountll(words[i]);
  }
  return set;
}

// Calls `visit(offset, bits)` for each group of `Items`, with its byte offset and its bits lowest.
template <int Size, int Items, class Visit>
STREW_INLINE void for_each_group(const std::uint64_t* words, std::int64_t count, Visit visit) {
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t word = words[i];
#pragma GCC unroll 8
    for (int bit = 0; bit < kWordBits; bit += Items) {
      visit((i * kWordBits + bit) * Size,
            static_cast<std::uint32_t>(word >> bit & ((std::uint64_t{1} << Items) - 1)));
    }
  }
}

// A vector of items of `Size` bytes, all ones for each bit that is set and else all zeros.
template <int Size, int... Lane>
STREW_INLINE auto spread(std::uint32_t bits, std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int kCount = sizeof...(Lane);
  if constexpr (Size == 1) {
    using Bytes = Lanes<std::uint8_t, kCount>;
    const auto all = bits_as<Bytes>(splat<kCount / 4>(bits));
    const Bytes own = __builtin_shufflevector(all, all, (Lane / 16 * 16 + Lane / 8)...);
    const Bytes wanted{1U << Lane % 8 ...};
    return (own & wanted) == wanted;
  } else {
    using Part = std::conditional_t<Size == 2, std::uint16_t, std::uint32_t>;
    const Lanes<Part, kCount> wanted{1U << Lane * sizeof(Part) / Size...};
    return (splat<kCount>(static_cast<Part>(bits)) & wanted) == wanted;
  }
}

template <int Size>
void blend(std::byte* out, const std::byte* x, const std::byte* item, const std::uint64_t* words,
           std::int64_t count) {
#ifdef __AVX512F__
  // There the bits are a mask as they stand.
  if constexpr (Size == 4 || Size == 8) {
    using Item = std::conditional_t<Size == 4, std::int32_t, std::int64_t>;
    const auto items = bits_as<__m512i>(splat<kLanes<Item>>(read_as<Item>(item)));
    return for_each_group<Size, kLanes<Item>>(
        words, count, [=](std::int64_t at, std::uint32_t bits) {
          const auto old = read_as<__m512i>(x + at);
          write_at(out + at, Size == 4 ? _mm512_mask_blend_epi32(bits, old, items)
                                       : _mm512_mask_blend_epi64(bits, old, items));
        });
  }
#endif
  constexpr std::make_integer_sequence<int, kWidest / (Size < 4 ? Size : 4)> kEachLane;
  using Vector = decltype(spread<Size>(0, kEachLane));
  std::byte repeated[kWidest];
#pragma GCC unroll 32
  for (int i = 0; i < kWidest; i += Size) __builtin_memcpy(repeated + i, item, Size);
  const auto value = read_as<Vector>(repeated);
  for_each_group<Size, kWidest / Size>(words, count, [=](std::int64_t at, std::uint32_t bits) {
    write_at(out + at, spread<Size>(bits, kEachLane) ? value : read_as<Vector>(x + at));
  });
}

#if defined(__AVX2__) || defined(__aarch64__)

// The items that one shuffle moves. A table has, for each value of their bits, the *order*: which
// lane of the source each lane takes, or -1 for none.
template <int Size>
struct Group {
  // Only lanes of 4 bytes can cross between the halves of an AVX2 vector.
  static constexpr int kLaneBytes = kWidest == 32 && Size >= 4 ? 4 : 1;
  static constexpr int kBytes = Size == 1 ? 8 : kLaneBytes == 4 ? 32 : 16;
  static constexpr int kItems = kBytes / Size;
  static constexpr int kLaneCount = kBytes / kLaneBytes;
  static_assert(kItems <= ItemKernels::kSpareItems);

  struct Table {
    alignas(64) std::int8_t orders[1 << kItems][kLaneCount];
  };

  static consteval Table make_table(bool expands) {
    constexpr int kLanesPerItem = Size / kLaneBytes;
    Table table{};
    for (int bits = 0; bits < 1 << kItems; ++bits) {
      for (std::int8_t& source : table.orders[bits]) source = -1;
      for (int lane = 0, packed = 0; lane < kLaneCount; ++lane) {
        if ((bits >> lane / kLanesPerItem & 1) == 0) continue;
        table.orders[bits][expands ? lane : packed] =
            static_cast<std::int8_t>(expands ? packed : lane);
        ++packed;
      }
    }
    return table;
  }

  // Writes the lanes of `from` in `order`. Where that has none, it writes the lane of `rest` if
  // `Merges`, and else anything.
  template <bool Merges>
  STREW_INLINE static void shuffle(std::byte* to, const std::byte* from, const std::int8_t* order,
                                   const std::byte* rest) {
#ifdef __AVX2__
    if constexpr (kLaneBytes == 4) {
      const __m256i sources = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read_as<std::int64_t>(order)));
      __m256i lanes = _mm256_permutevar8x32_epi32(read_as<__m256i>(from), sources);
      if constexpr (Merges) lanes = _mm256_blendv_epi8(lanes, read_as<__m256i>(rest), sources);
      write_at(to, lanes);
    } else {
      const auto read = [](const void* at) {
        return kBytes == 8 ? _mm_cvtsi64_si128(read_as<std::int64_t>(at)) : read_as<__m128i>(at);
      };
      __m128i lanes = _mm_shuffle_epi8(read(from), read(order));
      if constexpr (Merges) lanes = _mm_blendv_epi8(lanes, read(rest), read(order));
      __builtin_memcpy(to, &lanes, kBytes);
    }
#else
    if constexpr (kBytes == 8) {
      write_at(to, vtbx1_u8(read_as<uint8x8_t>(rest), read_as<uint8x8_t>(from),
                            read_as<uint8x8_t>(order)));
    } else {
      write_at(to, vqtbx1q_u8(read_as<uint8x16_t>(rest), read_as<uint8x16_t>(from),
                              read_as<uint8x16_t>(order)));
    }
#endif
  }

  static void compress(std::byte* values, const std::byte* x, const std::uint64_t* words,
                       std::int64_t count) {
    static constexpr Table kTable = make_table(false);
    for_each_group<Size, kItems>(words, count, [&](std::int64_t at, std::uint32_t bits) {
      shuffle<false>(values, x + at, kTable.orders[bits], x + at);
      values += std::int64_t{__builtin_popcount(bits)} * Size;
    });
  }

  static void expand(std::byte* out, const std::byte* x, const std::byte* values,
                     const std::uint64_t* words, std::int64_t count) {
    static constexpr Table kTable = make_table(true);
    for_each_group<Size, kItems>(words, count, [&](std::int64_t at, std::uint32_t bits) {
      shuffle<true>(out + at, values, kTable.orders[bits], x + at);
      values += std::int64_t{__builtin_popcount(bits)} * Size;
    });
  }
};

template <int Size>
constexpr ItemKernels kItemKernels{Group<Size>::compress, Group<Size>::expand, blend<Size>};

#else

// SSE2 has no shuffle whose order is data.
template <int Size>
constexpr ItemKernels kItemKernels{.blend = blend<Size>};

#endif

}  // namespace

const MaskKernels kMaskKernels{
    pack, {kItemKernels<1>, kItemKernels<2>, kItemKernels<4>, kItemKernels<8>, kItemKernels<16>}};

}  // namespace strew::cpu::STREW_ISA
