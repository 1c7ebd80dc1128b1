#pragma once

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/resolve.hpp"
#include "backends/cpu/kernels/rows.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA {

/// The `StreamKernel`s for single elements. A group's indices are all read before its first store,
/// so that no load of one waits on the guess that the stores before it lie elsewhere.
template <class Element, class Combine, class Index, bool Gathers>
class StreamSteps {
 public:
  static std::int64_t run(const Stream& stream) {
    const bool has_rounds = stream.rounds.count > 1;
    if constexpr (kSize == 4 || kSize == 8) {
      if (stream.index_stride == kSize && stream.target_stride == 0 && stream.value_stride == kSize)
        return has_rounds ? all_rounds<true>(stream) : all_steps<true>(stream);
    }
    return has_rounds ? all_rounds<false>(stream) : all_steps<false>(stream);
  }

 private:
  using Value = Computed<Element>;
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr int kGroup = 8;

  STREW_INLINE static Number index_at(const std::byte* indices, std::int64_t i) {
    return load<Number, Index, 1>(indices + i * sizeof(Index));
  }

  STREW_INLINE static void apply(std::byte* element, std::byte* value, const Combine& combine) {
    std::byte* to = Gathers ? value : element;
    store<Value, Element, 1>(to, combine(load<Value, Element, 1>(to),
                                         load<Value, Element, 1>(Gathers ? element : value)));
  }

  // The fields of a `Stream` that every step needs, which are few enough to stay in registers.
  struct Cursor {
    const std::byte* indices;
    std::int64_t count;
    std::uint64_t starts;
    std::byte* target;
    std::int64_t index_stride;
    std::int64_t target_stride;
    std::byte* values;
    std::int64_t value_stride;
  };

  template <bool Dense>
  STREW_INLINE static Cursor cursor_of(const Stream& s) {
    return {.indices = s.indices,
            .count = s.count,
            .starts = s.starts,
            .target = s.target,
            .index_stride = Dense ? kSize : s.index_stride,
            .target_stride = Dense ? 0 : s.target_stride,
            .values = s.values,
            .value_stride = Dense ? kSize : s.value_stride};
  }

  // Each step prefetches the element that its index names in a later round, which is seldom far
  // from those that the later round will want.
  template <bool Dense>
  [[gnu::noinline]] static std::int64_t all_rounds(const Stream& given) {
    Cursor s = cursor_of<Dense>(given);
    const StreamRounds rounds = given.rounds;
    const auto combine = make_combine<Combine>(given.nan);
    const std::int64_t later = rounds.target_stride * rounds_ahead(rounds.target_stride);
    for (std::int64_t round = 0; round < rounds.count; ++round) {
      prefetch_line(s.indices + kBytesAhead);
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < s.count; ++i) {
        Number start = index_at(s.indices, i);
        std::byte* value = s.values + i * s.value_stride;
        if (start >= s.starts) [[unlikely]] {
          start = from_end(start, given.wrap);
          if (start >= s.starts) {
            if (skips(given, start) == 0) return round * s.count + i;
            apply(given.outside, value, combine);
            continue;
          }
        }
        std::byte* element =
            s.target + i * s.target_stride + static_cast<std::int64_t>(start) * s.index_stride;
        prefetch_line(element + later);
        apply(element, value, combine);
      }
      s.indices += rounds.indices_stride;
      s.target += rounds.target_stride;
      s.values += rounds.values_stride;
    }
    return rounds.count * s.count;
  }

  template <bool Dense>
  [[gnu::noinline]] static std::int64_t all_steps(const Stream& given) {
    const Cursor s = cursor_of<Dense>(given);
    const auto combine = make_combine<Combine>(given.nan);
    const std::int64_t ahead = kNearBytesAhead / 2;  // for each of two sequences
    std::int64_t i = 0;
    for (; i + kGroup <= s.count; i += kGroup) {
      if (given.prefetches) {
        __builtin_prefetch(s.indices + i * sizeof(Index) + ahead);
        __builtin_prefetch(s.values + i * s.value_stride + ahead);
      }
      if (given.next_stride != 0) prefetch_line(given.next_target + i * given.next_stride);
      if (plain_group<Dense>(s, i, combine)) continue;
      const std::int64_t end = any_steps(given, i, i + kGroup);
      if (end < i + kGroup) return end;
    }
    return any_steps(given, i, s.count);
  }

  template <bool Dense>
  STREW_INLINE static bool plain_group(const Cursor& s, std::int64_t i, const Combine& combine) {
    Number starts[kGroup];
#pragma GCC unroll 8
    for (int j = 0; j < kGroup; ++j) {
      starts[j] = index_at(s.indices, i + j);
      if (starts[j] >= s.starts) [[unlikely]]
        return false;
    }
    std::byte* const values = s.values + i * s.value_stride;
    if constexpr (Dense && !Gathers) {
      if (starts[0] == starts[kGroup - 1] && all_equal(starts)) [[unlikely]] {
        fold_in_register(s.target + starts[0] * kSize, values, combine);
        return true;
      }
    }
#pragma GCC unroll 8
    for (int j = 0; j < kGroup; ++j) {
      apply(s.target + (i + j) * s.target_stride +
                static_cast<std::int64_t>(starts[j]) * s.index_stride,
            values + j * s.value_stride, combine);
    }
    return true;
  }

  STREW_INLINE static bool all_equal(const Number (&starts)[kGroup]) {
    Number differences = 0;
#pragma GCC unroll 8
    for (const Number start : starts) differences |= start ^ starts[0];
    return differences == 0;
  }

  // A chain of updates through memory takes several times as long.
  STREW_INLINE static void fold_in_register(std::byte* element, const std::byte* values,
                                            const Combine& combine) {
    Value running = load<Value, Element, 1>(element);
#pragma GCC unroll 8
    for (int j = 0; j < kGroup; ++j)
      running = combine(running, load<Value, Element, 1>(values + j * kSize));
    store<Value, Element, 1>(element, running);
  }

  // Negative and skipped indices come in no pattern, so they must cost no branch.
  [[gnu::noinline]] static std::int64_t any_steps(const Stream& given, std::int64_t i,
                                                  std::int64_t end) {
    const Stream s = given;
    const auto combine = make_combine<Combine>(s.nan);
    const auto outside = reinterpret_cast<Number>(s.outside);
    for (; i < end; ++i) {
      const Number start = from_end(index_at(s.indices, i), s.wrap);
      const Number inside = -static_cast<Number>(start < s.starts);
      if ((inside | skips(s, start)) == 0) break;
      const Number element =
          reinterpret_cast<Number>(s.target + i * s.target_stride) + start * s.index_stride;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a conditional would be compiled to a branch
      apply(reinterpret_cast<std::byte*>(outside + ((element - outside) & inside)),
            s.values + i * s.value_stride, combine);
    }
    return i;
  }
};

}  // namespace strew::cpu::STREW_ISA
