#include "backends/cpu/passes/host_backend.hpp"
#include "backends/cpu/passes/traverse.hpp"
#include "base/formats.hpp"
#include "base/scalars.hpp"

namespace strew::cpu {
namespace {

// Elements pass through a block of doubles, so that no loop knows more than one type.
constexpr std::int64_t kBlock = 256;

using Pair = double __attribute__((vector_size(2 * sizeof(double))));
using FourDoubles = double __attribute__((vector_size(4 * sizeof(double))));
using FourFloats = float __attribute__((vector_size(4 * sizeof(float))));

// How many of the first elements can be converted four at a time.
std::int64_t dense_floats(std::int64_t stride, std::int64_t count, DType dtype) {
  return dtype == DType::float32 && stride == sizeof(float) ? count / 4 * 4 : 0;
}

void load(double* block, const std::byte* from, std::int64_t stride, std::int64_t count,
          DType dtype) {
  const std::int64_t dense = dense_floats(stride, count, dtype);
  for (std::int64_t i = 0; i < dense; i += 4) {
    const auto four = __builtin_convertvector(read_as<FourFloats>(from + i * stride), FourDoubles);
    write_at(block + i, Pair{four[0], four[1]});
    write_at(block + i + 2, Pair{four[2], four[3]});
  }
  with_float(dtype, [=]<class T>(T /*type*/) {
    for (std::int64_t i = dense; i < count; ++i) {
      block[i] = convert<double>(read_as<T>(from + i * stride));
    }
  });
}

void store(const double* block, std::byte* to, std::int64_t stride, std::int64_t count,
           DType dtype) {
  const std::int64_t dense = dense_floats(stride, count, dtype);
  for (std::int64_t i = 0; i < dense; i += 4) {
    const FourDoubles four{block[i], block[i + 1], block[i + 2], block[i + 3]};
    write_at(to + i * stride, __builtin_convertvector(four, FourFloats));
  }
  with_float(dtype, [=]<class T>(T /*type*/) {
    for (std::int64_t i = dense; i < count; ++i) write_at(to + i * stride, convert<T>(block[i]));
  });
}

// out = function(a, b), two elements at a time. Without `b`, its place is taken by `a`.
template <class Function>
void map_blocks(const MutableView& out, const View& a, const View* b, const Options& options,
                Function function) {
  const auto visit = [&](const Span<3> span) {
    std::array<double, kBlock + 1> first;
    std::array<double, kBlock + 1> second;
    const double* other = b != nullptr ? second.data() : first.data();
    for (std::int64_t done = 0; done < span.count; done += kBlock) {
      const std::int64_t count = std::min(kBlock, span.count - done);
      load(first.data(), bytes_of(a) + span.offset(1, done), span.strides[1], count, a.dtype);
      if (b != nullptr) {
        load(second.data(), bytes_of(*b) + span.offset(2, done), span.strides[2], count, b->dtype);
      }
      first[count] = second[count] = 1;
      const Function own = function;  // whose constants no store can then change
      for (std::int64_t i = 0; i < count; i += 2) {
        write_at(&first[i], own(read_as<Pair>(&first[i]), read_as<Pair>(other + i)));
      }
      store(first.data(), static_cast<std::byte*>(out.data) + span.offset(0, done), span.strides[0],
            count, out.dtype);
    }
  };
  for_each_span<3>(out.shape, {out.strides, a.strides, (b != nullptr ? *b : a).strides}, options,
                   visit);
}

}  // namespace

void HostBackend::map(const MutableView& out, const View& a, const View& b,
                      const FloatFunction& function, const Options& options) const {
  const Pair mark{function.mark, function.mark};
  const Pair filler{function.filler, function.filler};
  with_formula(function.formula, [&]<class Tag>(Tag) {
    map_blocks(out, a, is_binary(Tag::value) ? &b : nullptr, options,
               [=](Pair x, Pair y) { return evaluate<Tag::value>(x, y, mark, filler); });
  });
}

}  // namespace strew::cpu
