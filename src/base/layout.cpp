#include "base/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/fail.hpp"

namespace strew {
namespace {

// Leaves room to add an element's size and to take differences.
constexpr std::int64_t kMaxSpan = std::numeric_limits<std::int64_t>::max() / 4;

struct AddressRange {
  std::uintptr_t first;
  std::uintptr_t end;
};

AddressRange address_range(const View& view) {
  const auto origin = reinterpret_cast<std::uintptr_t>(view.data);
  AddressRange range{origin, origin + size_of(view.dtype)};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? range.first : range.end) += reach;
  }
  return range;
}

// The axes with more than one entry, by the size of their strides.
Axes finest_first(const View& view) {
  Axes axes;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] <= 1) continue;
    int position = axes.size();
    const std::int64_t stride = std::abs(view.strides[axis]);
    while (position > 0 && std::abs(view.strides[axes[position - 1]]) > stride) --position;
    axes.insert(position, axis);
  }
  return axes;
}

}  // namespace

std::int64_t element_count(const Dims& shape) {
  // Zeros are left out of the product, so that no product of some of the extents overflows either.
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail_value("shape ", shape, " has a negative extent");
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) ||
        count > kMaxSpan / 16) {
      fail_value("shape ", shape, " has too many elements");
    }
  }
  return shape.contains(0) ? 0 : count;
}

Dims column_major_strides(const Dims& shape, DType dtype) {
  element_count(shape);
  Dims strides;
  std::int64_t stride = size_of(dtype);
  for (const std::int64_t extent : shape) {
    strides.push_back(stride);
    stride *= std::max<std::int64_t>(extent, 1);
  }
  return strides;
}

Dims row_major_strides(const Dims& shape, DType dtype) {
  element_count(shape);
  Dims strides = shape;
  std::int64_t stride = size_of(dtype);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

void check_view(const View& view, std::string_view name) {
  if (!kAllTypes.contains(view.dtype)) fail_type(name, " has an unknown dtype");
  if (view.strides.size() != view.rank()) {
    fail_value(name, " has ", view.rank(), " axes but ", view.strides.size(), " strides");
  }
  if (element_count(view.shape) > 0 && view.data == nullptr) {
    fail_value(name, " has shape ", view.shape, " but a null data pointer");
  }
  std::int64_t span = 0;
  std::uint64_t below = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] <= 1) continue;
    std::int64_t reach = 0;
    const bool overflows = __builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach);
    span += std::abs(std::clamp(reach, -kMaxSpan - 1, kMaxSpan + 1));
    if (overflows || span > kMaxSpan) {
      fail_value(name, " has shape ", view.shape, " and strides ", view.strides,
                 ", whose offsets overflow");
    }
    if (reach < 0) below -= reach;
  }
  if (below > reinterpret_cast<std::uintptr_t>(view.data) && !view.shape.contains(0)) {
    fail_value(name, " has shape ", view.shape, " and strides ", view.strides,
               ", which reach below address 0");
  }
}

void check_output(const View& out, DType dtype, const Dims& shape, std::string_view name) {
  if (out.shape != shape || out.dtype != dtype) {
    fail_value(name, " is ", out.dtype, " of shape ", out.shape, ", but the result is ", dtype,
               " of shape ", shape);
  }
  if (may_overlap_itself(out)) {
    fail_value(name, " has shape ", out.shape, " and byte strides ", out.strides,
               ", so it may overlap itself; write to a copy");
  }
}

void check_on(Device device, const View& view, std::string_view name) {
  check_view(view, name);
  if (view.device != device) {
    fail_value(name, " is on ", view.device, ", but the data is on ", device, "; move one of them");
  }
}

void check_result(const View& out, DType dtype, const Dims& shape, Device device,
                  std::string_view name) {
  check_on(device, out, name);
  check_output(out, dtype, shape, name);
}

int normalize_axis(int axis, int rank, std::string_view tensor) {
  if (rank == 0) fail_value(tensor, " is 0-d, so it has no axis ", axis);
  if (axis < -rank || axis >= rank) {
    fail_value("axis is ", axis, ", but ", tensor, " has ", rank, rank == 1 ? " axis" : " axes",
               " (valid: ", -rank, " to ", rank - 1, ")");
  }
  return axis < 0 ? axis + rank : axis;
}

View broadcast_to(const View& view, const Dims& shape, std::string_view name) {
  View result(view.data, view.dtype, shape, Dims::filled(shape.size(), 0), view.device);
  result.plan = view.plan;
  const int added = shape.size() - view.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) continue;
    fits = view.shape[axis] == shape[added + axis];
    result.strides[added + axis] = view.strides[axis];
  }
  if (!fits) fail_value(name, " has shape ", view.shape, ", which does not broadcast to ", shape);
  return result;
}

View select(const View& view, int axis, std::int64_t coordinate) {
  View result = view;
  if (!view.shape.contains(0)) result.data = bytes_of(view) + coordinate * view.strides[axis];
  result.shape.erase(axis);
  result.strides.erase(axis);
  return result;
}

View expand_dims(const View& view, int axis) {
  View result = view;
  result.shape.insert(axis, 1);
  result.strides.insert(axis, 0);
  return result;
}

View without_repeats(const View& view) {
  View result = view;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] == 0) result.shape[axis] = std::min<std::int64_t>(view.shape[axis], 1);
  }
  return result;
}

bool same_elements(const View& a, const View& b) { return a.data == b.data && same_layout(a, b); }

bool may_overlap(const View& a, const View& b) {
  if (a.shape.contains(0) || b.shape.contains(0)) return false;
  const AddressRange first = address_range(a);
  const AddressRange second = address_range(b);
  return first.first < second.end && second.first < first.end;
}

bool may_overlap_itself(const View& view) {
  if (view.shape.contains(0)) return false;
  std::int64_t span = size_of(view.dtype);
  for (const int axis : finest_first(view)) {
    const std::int64_t stride = std::abs(view.strides[axis]);
    if (stride < span) return true;
    span += (view.shape[axis] - 1) * stride;
  }
  return false;
}

bool same_dense_layout(const View& a, const View& b) { return same_layout(a, b) && is_dense(b); }

bool is_dense(const View& view) {
  std::int64_t span = size_of(view.dtype);
  for (const int axis : finest_first(view)) {
    if (view.strides[axis] != span) return false;
    span *= view.shape[axis];
  }
  return true;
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

}  // namespace strew
