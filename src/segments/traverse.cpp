#include "segments/traverse.hpp"

#include "core/float_mode.hpp"

namespace strew::segments {

int count_parts(std::int64_t /*elements*/, const Options& /*options*/) { return 1; }

void for_each_part(int parts, std::int64_t count, const Options& /*options*/,
                   const std::function<void(int, std::int64_t, std::int64_t)>& task) {
  const std::int64_t length = ceil_div(count, parts);
  for (int part = 0; part < parts; ++part) {
    const DefaultFloatMode mode;
    task(part, std::min(part * length, count), std::min((part + 1) * length, count));
  }
}

void merge_axes(Dims& shape, std::span<Dims> strides) {
  const auto erase = [&](int axis) {
    shape.erase(axis);
    for (Dims& own : strides) own.erase(axis);
  };
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const auto continues = [&](const Dims& own) {
      return own[axis] == own[axis + 1] * shape[axis + 1];
    };
    if (shape[axis] == 1) {
      erase(axis);
    } else if (axis + 1 < shape.size() && std::ranges::all_of(strides, continues)) {
      shape[axis + 1] *= shape[axis];
      erase(axis);
    }
  }
  if (!shape.empty()) return;
  shape.push_back(1);
  for (Dims& own : strides) own.push_back(0);
}

}  // namespace strew::segments
