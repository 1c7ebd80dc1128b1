#include "spec/scaling.hpp"

#include <limits>

#include "base/fail.hpp"
#include "base/float_mode.hpp"
#include "base/float_text.hpp"
#include "base/layout.hpp"
#include "spec/gathered_updates.hpp"
#include "spec/quantization.hpp"

namespace strew {

void check_scale(const View& scale, std::string_view name) {
  if (scale.device.kind != Device::Kind::cpu || scale.shape.contains(0)) return;
  const DefaultFloatMode mode;  // or a subnormal scale could read as 0
  const View distinct = without_repeats(scale);
  View lines = distinct;
  merge_axes(lines.shape, {&lines.strides, 1});
  const std::int64_t count = element_count(lines.shape);
  for (std::int64_t first = 0; first < count; first += lines.shape.back()) {
    const std::byte* line = address_at(lines, unravel(first, lines.shape));
    for (std::int64_t i = 0; i < lines.shape.back(); ++i) {
      const float value = read_float(line + i * lines.strides.back(), scale.dtype);
      if (value > 0 && value <= std::numeric_limits<float>::max()) continue;
      fail_value(name, " is ", float_text(value),
                 count == 1 ? "" : concat(" for element ", unravel(first + i, distinct.shape)),
                 ", but must be positive and finite; if it comes from the largest magnitude of "
                 "some data, give that a floor");
    }
  }
}

}  // namespace strew
