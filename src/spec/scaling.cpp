#include "spec/scaling.hpp"

#include <limits>

#include "base/fail.hpp"
#include "base/float_mode.hpp"
#include "base/layout.hpp"
#include "spec/problem.hpp"
#include "spec/quantization.hpp"

namespace strew {

void check_scale(const View& scale, std::string_view name) {
  if (scale.device.kind != Device::Kind::cpu || scale.shape.contains(0)) return;
  const DefaultFloatMode mode;  // or a subnormal scale could read as 0
  Axes varying;
  for (int axis = 0; axis < scale.rank(); ++axis) {
    if (scale.strides[axis] != 0) varying.push_back(axis);
  }
  Dims position = Dims::filled(scale.rank(), 0);
  do {
    const float value = read_float(address_at(scale, position), scale.dtype);
    if (value > 0 && value <= std::numeric_limits<float>::max()) continue;
    fail_value(name, " is ", value, varying.empty() ? "" : concat(" for element ", position),
               ", but must be positive and finite; if it comes from the largest magnitude of some "
               "data, give that a floor");
  } while (advance(position, varying, scale.shape));
}

}  // namespace strew
