#pragma once

#include "backends/cpu/kernels/apply.hpp"
#include "backends/cpu/kernels/resolve.hpp"

namespace strew::cpu::STREW_ISA {

/// The `StreamKernel`s for contiguous rows of a target that is in the cache.
template <class Element, class Combine, class Index>
class StreamRows {
 public:
  static std::int64_t run(const Stream& stream) {
    return with_known_width<Element, Combine>(
        stream.width, [&]<int Width>() { return all_steps<Width>(stream); });
  }

 private:
  using Row = typename Apply<Element, Element, Combine>::Contiguous;

  template <int Width>
  [[gnu::noinline]] static std::int64_t all_steps(const Stream& given) {
    const Stream s = given;
    const Row row{make_combine<Combine>(s.nan), Width == kAnyWidth ? s.width : Width};
    std::byte* target = s.target;
    const std::byte* values = s.values;
    for (std::int64_t i = 0; i < s.count;
         ++i, target += s.target_stride, values += s.value_stride) {
      const Number start = from_end(load<Number, Index, 1>(s.indices + i * sizeof(Index)), s.wrap);
      if (start >= s.starts) [[unlikely]] {
        if (skips(given, start) == 0) return i;
        continue;
      }
      if constexpr (Width != kAnyWidth) prefetch_sequence(s.indices + i * sizeof(Index));
      row.combine_into(target + static_cast<std::int64_t>(start) * s.index_stride, values,
                       [values](std::int64_t column) __attribute__((always_inline)) {
                         prefetch_sequence(values + column * sizeof(Element));
                       });
    }
    return s.count;
  }
};

/// The `StreamKernel`s that gather contiguous rows of up to a line. They stop at a skipped index.
template <class Index>
class GatherRows {
 public:
  template <std::int64_t ElementBytes>
  static std::int64_t run(const Stream& stream) {
    return with_short_copy(stream.width * ElementBytes, [&](auto copy) {
      return stream.prefetches_target ? all_steps<true>(stream, copy)
                                      : all_steps<false>(stream, copy);
    });
  }

 private:
  template <bool Prefetches, class Copy>
  [[gnu::noinline]] static std::int64_t all_steps(const Stream& given, const Copy copy) {
    const Stream s = given;
    const auto index_at = [&s](std::int64_t i) {
      return load<Number, Index, 1>(s.indices + i * sizeof(Index));
    };
    const auto row_at = [&s](Number start) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a prefetch's index may overflow a pointer
      return reinterpret_cast<const std::byte*>(reinterpret_cast<Number>(s.target) +
                                                start * s.index_stride);
    };
    const std::int64_t ahead = kMostPairsAhead / 2;  // a row may lie on two lines
    const std::int64_t end = Prefetches ? s.count - ahead : s.count;
    std::byte* values = s.values;
    std::int64_t i = 0;
#pragma GCC unroll 4
    for (; i < end; ++i, values += s.value_stride) {
      if (Prefetches) copy.prefetch(row_at(index_at(i + ahead)));
      Number start = index_at(i);
      if (start >= s.starts) [[unlikely]] {
        start = from_end(start, given.wrap);
        if (start >= s.starts) return i;
      }
      copy(values, row_at(start));
    }
    if constexpr (Prefetches) {
      Stream rest = given;
      rest.indices += i * sizeof(Index);
      rest.values = values;
      rest.count -= i;
      i += all_steps<false>(rest, copy);
    }
    return i;
  }
};

}  // namespace strew::cpu::STREW_ISA
