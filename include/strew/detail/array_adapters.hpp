#pragma once

// How a view reads the arrays of other libraries. They are known by their members alone, so that
// strew includes none of their headers.

#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>
#include <utility>

#include "strew/dtype.hpp"

namespace strew::detail {

/// A specialisation has `first_element(array)`; `for_each_axis(array, visit)`, which calls
/// `visit(extent, stride in elements)`; and `kOwnsMemory`.
template <class Array>
struct ArrayAdapter {};

template <class T>
concept Pointer = std::is_pointer_v<std::remove_cvref_t<T>>;

// An expression that has to be evaluated, such as a sum, has no `data()`.
template <class Array>
concept EigenArray = requires(Array& array) {
  Array::IsVectorAtCompileTime;
  { array.data() } -> Pointer;
  { array.rowStride() } -> std::integral;
};

template <class Array>
concept MdspanLike = requires(Array& array) {
  array.rank();
  array.extent(0);
  array.stride(0);
  { array.data_handle() } -> Pointer;
};

// Newer versions of Eigen make a vector a contiguous range too.
template <class Array>
concept PlainRange = std::ranges::contiguous_range<Array> && std::ranges::sized_range<Array> &&
                     !EigenArray<Array> && !MdspanLike<Array>;

template <PlainRange Range>
struct ArrayAdapter<Range> {
  static constexpr bool kOwnsMemory = !std::ranges::borrowed_range<Range>;

  static auto first_element(auto& range) -> decltype(std::ranges::data(range)) {
    return std::ranges::data(range);
  }
  static void for_each_axis(auto& range, auto visit) { visit(std::ranges::size(range), 1); }
};

// Another face of a whole vector, such as its `transpose()` or `real()`, but not a block of it.
template <class Vector>
concept WrapsEigenVector =
    !requires(Vector& vector) { vector.startRow(); } && requires(Vector& vector) {
      requires std::remove_cvref_t<decltype(vector.nestedExpression())>::IsVectorAtCompileTime != 0;
    };

// A diagonal's `innerStride()` is wrong if its matrix has gaps along both axes, as `real()` has.
template <class Vector>
std::ptrdiff_t eigen_vector_stride(const Vector& vector) {
  if constexpr (requires { vector.nestedExpression(), vector.index(); }) {  // a diagonal
    return vector.nestedExpression().rowStride() + vector.nestedExpression().colStride();
  } else if constexpr (WrapsEigenVector<Vector>) {
    const auto& whole = vector.nestedExpression();
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the types differ for the parts of complex numbers
    constexpr std::ptrdiff_t kParts = sizeof(*whole.data()) / sizeof(*vector.data());
    return kParts * eigen_vector_stride(whole);
  } else {
    return vector.innerStride();
  }
}

template <EigenArray Array>
struct ArrayAdapter<Array> {
  // Only `Eigen::Matrix` and `Eigen::Array` have this member.
  static constexpr bool kOwnsMemory = requires(Array& array) { array.conservativeResize(0, 0); };

  static auto* first_element(auto& array) { return array.data(); }
  static void for_each_axis(const Array& array, auto visit) {
    if constexpr (Array::IsVectorAtCompileTime != 0) {
      visit(array.size(), eigen_vector_stride(array));
    } else {
      visit(array.rows(), array.rowStride());
      visit(array.cols(), array.colStride());
    }
  }
};

template <class Span>
using StoredBy = std::remove_cvref_t<decltype(*std::declval<Span&>().data_handle())>;

// An accessor that scales, conjugates or takes a part, so that its values are not those in memory.
template <class Span>
concept ComputesElements = requires {
  requires !std::is_same_v<typename Span::reference, StoredBy<Span>&> &&
               !std::is_same_v<typename Span::reference, const StoredBy<Span>&>;
};

template <class Span>
concept MayLackStrides = requires { requires !Span::is_always_strided(); };

// A layout may put the first element anywhere, and an accessor may space the elements out.
template <class Span>
concept HasAccessor = requires(Span& span) {
  span.mapping();
  span.accessor();
};

/// The address of the element that is one step from the first along `axis`, or null if there is
/// none. An `axis` past the last gives the first element.
template <HasAccessor Span>
auto* element_after_first(Span& span, std::size_t axis) {
  return [&]<std::size_t... Axes>(std::index_sequence<Axes...>) {
    const bool exists = (std::cmp_greater(span.extent(Axes), Axes == axis ? 1 : 0) && ...);
    const auto offset = exists ? span.mapping()((Axes == axis ? 1 : 0)...) : 0;
    return exists ? &span.accessor().access(span.data_handle(), static_cast<std::size_t>(offset))
                  : nullptr;
  }(std::make_index_sequence<Span::rank()>());
}

template <MdspanLike Span>
  requires(!MayLackStrides<Span> && !ComputesElements<Span>)
struct ArrayAdapter<Span> {
  // A container's elements are as const as it is, and a span's are not.
  static constexpr bool kOwnsMemory =
      !std::is_same_v<std::remove_cvref_t<decltype(std::declval<Span&>().data_handle())>,
                      std::remove_cvref_t<decltype(std::declval<const Span&>().data_handle())>>;

  static auto* first_element(auto& span) {
    if constexpr (HasAccessor<Span>) {
      return element_after_first(span, Span::rank());
    } else {
      return span.data_handle();
    }
  }
  static void for_each_axis(auto& span, auto visit) {
    // The `stride` of a `std::mdspan` without axes does not compile.
    if constexpr (!requires { requires Span::rank() == 0; }) {
      for (decltype(span.rank()) axis = 0; axis < span.rank(); ++axis) {
        auto stride = static_cast<std::ptrdiff_t>(span.stride(axis));
        if constexpr (HasAccessor<Span>) {
          if (auto* next = element_after_first(span, axis)) stride = next - first_element(span);
        }
        visit(span.extent(axis), stride);
      }
    }
  }
};

template <class Array>
using AdapterOf = ArrayAdapter<std::remove_cvref_t<Array>>;

template <class Array>
using ElementOf =
    std::remove_pointer_t<decltype(AdapterOf<Array>::first_element(std::declval<Array&>()))>;

/// `Array` is as a forwarding reference deduces it, and `Memory` is `void` or `const void`. A const
/// temporary counts as a variable, as it does for any `const T&`.
template <class Array, class Memory>
concept ViewableAs =
    kHasDType<std::remove_const_t<ElementOf<Array>>> &&
    std::convertible_to<ElementOf<Array>*, Memory*> &&
    (std::is_lvalue_reference_v<Array> || std::is_const_v<Array> || !AdapterOf<Array>::kOwnsMemory);

}  // namespace strew::detail
