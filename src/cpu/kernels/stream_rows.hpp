#pragma once

#include "cpu/kernels/apply.hpp"
#include "cpu/kernels/resolve.hpp"

namespace strew::cpu::STREW_ISA {

/// The `StreamKernel`s for contiguous rows of a target that is in the cache.
template <class Element, class Combine, class Index>
class StreamRows {
 public:
  static std::int64_t run(const Stream& stream) {
    // Sums of points, vectors and colours are common enough for loops of their own.
    if constexpr (std::is_floating_point_v<Element> && std::is_same_v<Combine, Add>) {
      if (stream.width == 2) return all_steps<2>(stream);
      if (stream.width == 3) return all_steps<3>(stream);
      if (stream.width == 4) return all_steps<4>(stream);
      if (stream.width == 8) return all_steps<8>(stream);
    }
    return all_steps<kAnyWidth>(stream);
  }

 private:
  using Row = typename Apply<Element, Element, Combine>::Contiguous;
  static constexpr int kAnyWidth = 0;
  static constexpr std::int64_t kBytesAhead = 2048;

  template <int Width>
  [[gnu::noinline]] static std::int64_t all_steps(const Stream& given) {
    const Stream s = given;
    const Row row{make_combine<Combine>(s.nan), Width == kAnyWidth ? s.width : Width};
    std::byte* target = s.target;
    const std::byte* values = s.values;
    for (std::int64_t i = 0; i < s.count; ++i, target += s.target_step, values += s.value_step) {
      const Number start = from_end(load<Number, Index, 1>(s.indices + i * sizeof(Index)), s.wrap);
      if (start >= s.starts) [[unlikely]] {
        if (skips(given, start) == 0) return i;
        continue;
      }
      if constexpr (Width != kAnyWidth)
        __builtin_prefetch(s.indices + i * sizeof(Index) + kBytesAhead);
      row.combine_into(target + static_cast<std::int64_t>(start) * s.index_stride, values,
                       [values](std::int64_t column) __attribute__((always_inline)) {
                         __builtin_prefetch(values + column * sizeof(Element) + kBytesAhead);
                       });
    }
    return s.count;
  }
};

}  // namespace strew::cpu::STREW_ISA
