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
  // The processor fetches such a stream from memory by itself, but not to the first-level cache.
  static constexpr std::int64_t kNearBytes = 2048;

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
      if constexpr (Width != kAnyWidth)
        __builtin_prefetch(s.indices + i * sizeof(Index) + kNearBytes);
      row.combine_into(target + static_cast<std::int64_t>(start) * s.index_stride, values,
                       [values](std::int64_t column) __attribute__((always_inline)) {
                         __builtin_prefetch(values + column * sizeof(Element) + kNearBytes);
                       });
    }
    return s.count;
  }
};

}  // namespace strew::cpu::STREW_ISA
