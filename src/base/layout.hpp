#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "strew/view.hpp"

// Facts about views, and views of views. Nothing here reads a tensor's data.

namespace strew {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
  return a / b + (a % b > 0 ? 1 : 0);
}

inline const std::byte* bytes_of(const View& view) {
  return static_cast<const std::byte*>(view.data);
}

/// The coordinates of an element, given its `number` in row-major order. No extent may be 0.
inline Dims unravel(std::int64_t number, const Dims& shape) {
  Dims position = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    position[axis] = number % shape[axis];
    number /= shape[axis];
  }
  return position;
}

/// Throws `Error` if an extent is negative or the product overflows.
std::int64_t element_count(const Dims& shape);

inline std::int64_t byte_count(const View& view) {
  return element_count(view.shape) * size_of(view.dtype);
}

/// Throws `Error` unless `view` is well formed and its offsets fit 64 bits.
void check_view(const View& view, std::string_view name);

/// Throws `Error` unless `out`, which is well formed, can hold a result of this dtype and shape.
void check_output(const View& out, DType dtype, const Dims& shape, std::string_view name);

/// Throws `Error` unless `view` is well formed and on the device of the call's data.
void check_on(Device device, const View& view, std::string_view name);

/// `check_on`, and then `check_output`.
void check_result(const View& out, DType dtype, const Dims& shape, Device device,
                  std::string_view name);

/// Counts `axis` from the end if it is negative. Throws `Error` if `tensor` has no such axis.
int normalize_axis(int axis, int rank, std::string_view tensor);

/// `view` stretched to `shape` by NumPy's rules. Throws `Error` if it does not broadcast.
View broadcast_to(const View& view, const Dims& shape, std::string_view name);

/// `view` at `coordinate` on `axis`, which is removed.
View select(const View& view, int axis, std::int64_t coordinate);

/// `view` with a new axis of extent 1 at `axis`.
View expand_dims(const View& view, int axis);

/// `view` with each axis of stride 0 cut to one entry.
View without_repeats(const View& view);

/// Whether the two have one dtype and shape, and each element equally far from the first. Neither
/// need be well formed.
template <class First, class Second>
bool same_layout(const BasicView<First>& a, const BasicView<Second>& b) {
  if (a.dtype != b.dtype || a.shape != b.shape || a.strides.size() != b.strides.size())
    return false;
  for (int axis = 0; axis < std::min(a.rank(), a.strides.size()); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// Whether the two have the same elements at the same addresses.
bool same_elements(const View& a, const View& b);

/// Whether the address ranges meet.
bool may_overlap(const View& a, const View& b);

/// False for any slice or transpose of a dense tensor, and true for a broadcast one. The test is
/// that each stride is at least the bytes spanned by the axes with smaller strides.
bool may_overlap_itself(const View& view);

/// Whether the elements fill one block of memory that begins at `data`, in any order of axes.
bool is_dense(const View& view);

/// Whether both are dense with the same layout, so that one `memcpy` copies either to the other.
bool same_dense_layout(const View& a, const View& b);

/// Merges neighbouring axes that are contiguous under all of `strides`. At least one axis remains.
void merge_axes(Dims& shape, std::span<Dims> strides);

}  // namespace strew
