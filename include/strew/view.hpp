#pragma once

#include <cstdint>
#include <ranges>
#include <type_traits>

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

  /// The elements of a `std::vector`, `std::array` or `std::span`, as one axis.
  template <std::ranges::contiguous_range Range>
    requires kHasDType<std::ranges::range_value_t<Range>>
  BasicView(Range& elements)
      : BasicView(std::ranges::data(elements),
                  {static_cast<std::int64_t>(std::ranges::size(elements))}) {}

  /// A `MutableView` also serves as an input.
  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Memory>>>
  BasicView(const BasicView<Other>& other)
      : BasicView(other.data, other.dtype, other.shape, other.strides, other.device) {}

  [[nodiscard]] int rank() const noexcept { return shape.size(); }
};

using View = BasicView<const void>;
using MutableView = BasicView<void>;

}  // namespace strew
