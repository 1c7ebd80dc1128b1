#include "segments/float_passes.hpp"

#include <cmath>
#include <limits>

#include "core/float_mode.hpp"
#include "core/formats.hpp"
#include "segments/exp_log.hpp"
#include "segments/traverse.hpp"

namespace strew::segments {
namespace {

// Elements pass through a block of doubles, so that no loop knows more than one type.
constexpr std::int64_t kBlock = 256;

template <class Visit>
void with_float(DType dtype, Visit visit) {
  if (dtype == DType::float16) return visit(Half{});
  if (dtype == DType::bfloat16) return visit(BFloat16{});
  return dtype == DType::float32 ? visit(float{}) : visit(double{});
}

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
void map(const MutableView& out, const View& a, const View* b, const Options& options,
         Function function) {
  const auto visit = [&](const Run<3> run) {
    std::array<double, kBlock + 1> first;
    std::array<double, kBlock + 1> second;
    const double* other = b != nullptr ? second.data() : first.data();
    for (std::int64_t done = 0; done < run.count; done += kBlock) {
      const std::int64_t count = std::min(kBlock, run.count - done);
      load(first.data(), bytes_of(a) + run.offset(1, done), run.strides[1], count, a.dtype);
      if (b != nullptr) {
        load(second.data(), bytes_of(*b) + run.offset(2, done), run.strides[2], count, b->dtype);
      }
      first[count] = second[count] = 1;
      const Function own = function;  // whose constants no store can then change
      for (std::int64_t i = 0; i < count; i += 2) {
        write_at(&first[i], own(read_as<Pair>(&first[i]), read_as<Pair>(other + i)));
      }
      store(first.data(), static_cast<std::byte*>(out.data) + run.offset(0, done), run.strides[0],
            count, out.dtype);
    }
  };
  for_each_run<3>(out.shape, {out.strides, a.strides, (b != nullptr ? *b : a).strides}, options,
                  visit);
}

template <class Function>
void map_or_fill(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
                 const Options& options, Function function) {
  using Limits = std::numeric_limits<double>;
  const double mark = fill ? -Limits::infinity() : Limits::quiet_NaN();  // NaN equals nothing
  const Pair filler{fill.value_or(0), fill.value_or(0)};
  map(out, a, &b, options, [=](Pair x, Pair y) { return y == mark ? filler : function(x, y); });
}

}  // namespace

void cast(const MutableView& out, const View& a, const Options& options) {
  map(out, a, nullptr, options, [](Pair x, Pair) { return x; });
}

void subtract(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
              const Options& options) {
  map_or_fill(out, a, b, fill, options, [](Pair x, Pair y) { return x - y; });
}

void divide(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
            const Options& options) {
  map_or_fill(out, a, b, fill, options, [](Pair x, Pair y) { return x / y; });
}

void take_exp(const MutableView& out, const View& a, const Options& options) {
  map(out, a, nullptr, options, [](Pair x, Pair) { return exponential(x); });
}

void take_sqrt(const MutableView& out, const View& a, const Options& options) {
  map(out, a, nullptr, options,
      [](Pair x, Pair) { return Pair{std::sqrt(x[0]), std::sqrt(x[1])}; });
}

void take_log(const MutableView& out, const View& a, const Options& options) {
  map(out, a, nullptr, options,
      [](Pair x, Pair) { return Pair{logarithm(x[0]), logarithm(x[1])}; });
}

double to_double(const Scalar& scalar) {
  const DefaultFloatMode mode;
  double value = 0;
  load(&value, scalar.bytes.data(), 0, 1, scalar.dtype);
  const volatile double held = value;  // or the compiler may convert after the mode is restored
  return held;
}

}  // namespace strew::segments
