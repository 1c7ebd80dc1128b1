#pragma once

#include "backends/cpu/kernels/numbers.hpp"
#include "spec/arithmetic.hpp"

namespace strew::cpu::STREW_ISA {

/// The `TupleStreamKernel`s. As in `StreamSteps`, a group's indices are read before its first store.
template <class Element, class Combine, class Index, bool Gathers>
class StreamTuples {
 public:
  static std::int64_t run(const TupleStream& stream) {
    return stream.depth == 2 ? all_steps<2>(stream) : all_steps<3>(stream);
  }

 private:
  using Value = Computed<Element>;
  static constexpr std::int64_t kSize = sizeof(Element);
  static constexpr int kGroup = 8;

  template <int Depth>
  [[gnu::noinline]] static std::int64_t all_steps(const TupleStream& stream) {
    const auto combine = make_combine<Combine>(stream.nan);
    const std::byte* indices[Depth];
    Number starts[Depth];
    Number strides[Depth];
#pragma GCC unroll 3
    for (int c = 0; c < Depth; ++c) {
      indices[c] = stream.components[c].data;
      starts[c] = stream.components[c].last + 1;
      strides[c] = c + 1 < Depth ? stream.components[c].dst_row_stride : 1;
    }
    const std::int64_t tuple_stride = stream.components[0].stride;
    std::byte* const target = stream.target;
    std::byte* values = stream.values;
    std::byte* const end = values + stream.count / kGroup * kGroup * kSize;
    for (std::int64_t offset = 0; values != end; values += kGroup * kSize) {
      prefetch_sequence(values);
      // Each component takes a different line, in case their indices lie side by side.
#pragma GCC unroll 3
      for (int c = 0; c < Depth; ++c) prefetch_sequence(indices[c] + offset + c * kLineBytes);
      Number dst_rows[kGroup];
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j, offset += tuple_stride) {
        dst_rows[j] = 0;
#pragma GCC unroll 3
        for (int c = 0; c < Depth; ++c) {
          const Number start = load<Number, Index, 1>(indices[c] + offset);
          if (start >= starts[c]) [[unlikely]]
            return (values - stream.values) / kSize;
          dst_rows[j] += start * strides[c];
        }
      }
#pragma GCC unroll 8
      for (int j = 0; j < kGroup; ++j) {
        std::byte* element = target + static_cast<std::int64_t>(dst_rows[j]) * kSize;
        std::byte* value = values + j * kSize;
        std::byte* to = Gathers ? value : element;
        store<Value, Element, 1>(to, combine(load<Value, Element, 1>(to),
                                             load<Value, Element, 1>(Gathers ? element : value)));
      }
    }
    return (values - stream.values) / kSize;
  }
};

}  // namespace strew::cpu::STREW_ISA
