#include "ops/segments/conversion.hpp"

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "ops/segments/passes.hpp"

namespace strew::segments {
namespace {

// Bool, integers, floats and complex numbers count from 0.
int kind_of(DType dtype) {
  return kIntegers.contains(dtype)  ? 1
         : kFloats.contains(dtype)  ? 2
         : kComplex.contains(dtype) ? 3
                                    : 0;
}

}  // namespace

void check_conversion(DType from, DType to) {
  if (kOpaque.contains(from) || kOpaque.contains(to) || kind_of(from) > kind_of(to)) {
    fail_type("data has dtype ", from, ", which is not converted to a result of ", to,
              "; cast data first");
  }
}

Converted::Converted(const View& data, DType dtype, const Options& options) : view_(data) {
  if (data.dtype == dtype) return;
  check_conversion(data.dtype, dtype);
  const View distinct = without_repeats(data);
  const MutableView& copy =
      copy_.emplace(dtype, distinct.shape, data.device, options.stream).view();
  cast(copy, distinct, options);
  view_ = broadcast_to(copy, data.shape, "data");
}

}  // namespace strew::segments
