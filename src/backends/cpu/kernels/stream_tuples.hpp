#pragma once

#include "backends/cpu/kernels/tuples.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA {

/// The `TupleStreamKernel`s. They resolve tuples in SIMD lanes some groups ahead of the one that
/// they apply, and so know in time which elements to prefetch.
template <class Element, class Combine, bool Gathers>
class StreamTuples {
 public:
  static std::int64_t run(const TupleStream& stream) {
    // Only the commonest ops repay a loop for each kind of tuple.
    constexpr bool kIsCommon = std::is_same_v<Combine, Set> || std::is_same_v<Combine, Add>;
    std::int64_t done = 0;
    with_tuple_reader(stream.components, stream.depth, [&]<class Reader>() {
      if constexpr (kIsCommon || (Reader::kDepth == 2 && Reader::kIsPacked))
        done = all_steps<Reader>(stream);
    });
    return done;
  }

 private:
  using Value = Computed<Element>;
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr std::int64_t kGroup = 8;
  static constexpr std::size_t kRing = kRoomForPairsAhead;

  template <class Reader>
  [[gnu::noinline]] static std::int64_t all_steps(const TupleStream& given) {
    const TupleStream s = given;
    const Reader tuples(s.components);
    const auto combine = make_combine<Combine>(s.nan);
    alignas(64) std::int64_t ring[kRing];
    const auto dst_rows = [&ring](std::int64_t step) {
      return ring + static_cast<std::size_t>(step) % kRing;
    };
    // A gather goes so fast that the shared cache is as many steps away as memory.
    const Level level =
        Gathers && s.target_level == Level::shared_cache ? Level::memory : s.target_level;
    const std::int64_t ahead = level == Level::memory ? kMostPairsAhead / 2 : kMostPairsAhead / 4;
    std::int64_t done = 0;
    std::int64_t resolved = 0;
    for (; resolved + kGroup <= s.count; resolved += kGroup) {
      tuples.template prefetch<kGroup>(resolved);
      Numbers odd_lanes{};
#pragma GCC unroll 4
      for (int j = 0; j < kGroup; j += kNumbers)
        write_at(dst_rows(resolved) + j, tuples.read(resolved + j, odd_lanes));
      if (any_sign(odd_lanes)) [[unlikely]]
        break;
      if (resolved < ahead) [[unlikely]]
        continue;
      const std::int64_t* later = dst_rows(resolved - kGroup);
      if (level == Level::shared_cache) {
#pragma GCC unroll 8
        for (int j = 0; j < kGroup; ++j) __builtin_prefetch(s.target + later[j] * kSize);
      } else if (level == Level::memory) {
#pragma GCC unroll 8
        for (int j = 0; j < kGroup; ++j) prefetch_line(s.target + later[j] * kSize);
      }
      apply_group(s, dst_rows(done), s.values + done * kSize, combine);
      done += kGroup;
    }
    for (; done < resolved; ++done) apply(s, *dst_rows(done), s.values + done * kSize, combine);
    return done;
  }

  // As in `StreamSteps`, a group's dst rows are all read before its first store.
  STREW_INLINE static void apply_group(const TupleStream& s, const std::int64_t* dst_rows,
                                       std::byte* values, const Combine& combine) {
    prefetch_sequence(values);
    std::int64_t rows[kGroup];
#pragma GCC unroll 8
    for (int j = 0; j < kGroup; ++j) rows[j] = dst_rows[j];
#pragma GCC unroll 8
    for (int j = 0; j < kGroup; ++j) apply(s, rows[j], values + j * kSize, combine);
  }

  STREW_INLINE static void apply(const TupleStream& s, std::int64_t dst_row, std::byte* value,
                                 const Combine& combine) {
    std::byte* element = s.target + dst_row * kSize;
    std::byte* to = Gathers ? value : element;
    store<Value, Element, 1>(to, combine(load<Value, Element, 1>(to),
                                         load<Value, Element, 1>(Gathers ? element : value)));
  }
};

}  // namespace strew::cpu::STREW_ISA
