#pragma once

#include <cstdint>
#include <type_traits>

#include "strew/detail/array_adapters.hpp"
#include "strew/detail/export.hpp"
#include "strew/detail/inline_vector.hpp"
#include "strew/dtype.hpp"

namespace strew {

inline constexpr int kMaxRank = 16;

/// Extents or strides, one per axis. It is made from braces or from two iterators, and has `size`,
/// `empty`, `begin`, `end`, `push_back`, `[]` and `==`.
using Dims = InlineVector<std::int64_t, kMaxRank>;
/// Axis numbers, in the same kind of list.
using Axes = InlineVector<int, kMaxRank>;

/// Where a tensor's memory lives. The kinds have DLPack's numbers.
struct Device {
  enum class Kind : std::int32_t { cpu = 1, cuda = 2 };

  Kind kind = Kind::cpu;
  std::int32_t id = 0;

  friend bool operator==(const Device&, const Device&) = default;
};

/// The byte strides of a dense tensor. Throws `Error` if its size overflows.
STREW_API Dims row_major_strides(const Dims& shape, DType dtype);
STREW_API Dims column_major_strides(const Dims& shape, DType dtype);

struct PlannedIndex;

/// A tensor that someone else owns. Strides are in bytes and may be negative, zero (in inputs) or
/// unaligned; `data` is the address of the element whose coordinates are all zero.
template <class Memory>
struct BasicView {
  Memory* data = nullptr;
  DType dtype = DType::float32;
  Dims shape;
  Dims strides;
  Device device;
  /// Internal. Set only in the view that a `Plan` gives.
  const PlannedIndex* plan = nullptr;

  BasicView() noexcept {}  // NOLINT(modernize-use-equals-default): see InlineVector

  BasicView(Memory* first, DType type, const Dims& extents, const Dims& byte_strides,
            Device location = {})
      : data(first), dtype(type), shape(extents), strides(byte_strides), device(location) {}

  /// Dense and row-major.
  BasicView(Memory* first, DType type, const Dims& extents)
      : BasicView(first, type, extents, row_major_strides(extents, type)) {}

  /// Dense and row-major, of the pointer's type.
  template <class T>
  BasicView(T* first, const Dims& extents)
      : BasicView(first, dtype_of<std::remove_const_t<T>>(), extents) {}

  /// The memory of another library's array, which is one of these:
  /// - a contiguous range, such as a `std::vector` or `std::span`, as one axis;
  /// - a `std::mdspan` with strides and plain references, or any type that has its `rank()`,
  ///   `extent(axis)`, `stride(axis)` and `data_handle()`;
  /// - an Eigen matrix, array, map or block, in either order. What Eigen knows at compile time to
  ///   be a vector has one axis, and the rest have two.
  ///
  /// A temporary that owns its memory is never an output, and is an input only if it is const.
  template <detail::ViewableAs<Memory> Array>
  BasicView(Array&& array)
      : data(detail::AdapterOf<Array>::first_element(array)),
        dtype(dtype_of<std::remove_const_t<detail::ElementOf<Array>>>()) {
    detail::AdapterOf<Array>::for_each_axis(array, [this](auto extent, auto stride) {
      shape.push_back(static_cast<std::int64_t>(extent));
      strides.push_back(static_cast<std::int64_t>(stride) * size_of(dtype));
    });
  }

  /// A `MutableView` also serves as an input.
  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Memory>>>
  BasicView(const BasicView<Other>& other)
      : BasicView(other.data, other.dtype, other.shape, other.strides, other.device) {}

  [[nodiscard]] int rank() const noexcept { return shape.size(); }
};

using View = BasicView<const void>;
using MutableView = BasicView<void>;

}  // namespace strew
