#include "lowering/scaled.hpp"

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "spec/quantization.hpp"

namespace strew::lowering {
namespace {

constexpr DTypeSet kScaleTypes{DType::float16, DType::bfloat16, DType::float32};

View fit(const View& given, std::string_view name, DTypeSet types, const View& x,
         const Dims& shape) {
  check_on(given.rank() == 0 && given.device == Device{} ? given.device : x.device, given, name);
  if (!types.contains(given.dtype)) {
    fail_type(name, " has dtype ", given.dtype, ", but must be one of ", types,
              "; cast it to float32");
  }
  return broadcast_to(given, shape, name);
}

}  // namespace

void check_scaled_types(const View& x, DType values, std::string_view name) {
  if (!kCodeTypes.contains(x.dtype)) {
    fail_type("the cache has dtype ", x.dtype, ", but one with a scale must be one of ", kCodeTypes,
              "; leave the scale out");
  }
  if (!kFloats.contains(values)) {
    fail_type(name, " has dtype ", values, ", but with a scale it must be one of ", kFloats,
              "; leave the scale out to copy values that are quantised already");
  }
}

Scaling scaling_of(const Request& request, const Dims& shape) {
  const Operator& op_def = *request.row;
  if (op_def.direction == Direction::scatter && request.options.nan == Nan::skip)
    fail_value(R"(nan is "skip", but a write with a scale stores every update; leave it unset)");
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `is_scaled`
  Scaling scaling{fit(*request.cache_scale, op_def.scale_name, kScaleTypes, request.x, shape),
                  std::nullopt, op_def.scale_name};
  if (!op_def.zero_point_name.empty() && request.zero_point) {
    scaling.zero_point = fit(*request.zero_point, op_def.zero_point_name,
                             kScaleTypes | DTypeSet{DType::int32}, request.x, shape);
  }
  return scaling;
}

}  // namespace strew::lowering
