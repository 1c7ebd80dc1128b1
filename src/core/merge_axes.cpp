#include "core/merge_axes.hpp"

#include <algorithm>

namespace strew {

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

}  // namespace strew
