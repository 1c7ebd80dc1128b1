// Which arrays convert to views, and that each view has its array's elements.

#include <Eigen/Core>
#include <array>
#include <complex>
#include <cstdio>
#include <source_location>
#include <span>
#include <strew/view.hpp>
#include <vector>
#include <version>
#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif

namespace {

using strew::Dims;
using strew::DType;
using strew::View;

template <class Array>
constexpr bool kIsOutput = std::is_convertible_v<Array, strew::MutableView>;
template <class Array>
constexpr bool kIsOnlyInput = std::is_convertible_v<Array, View> && !kIsOutput<Array>;
template <class Array>
constexpr bool kIsRefused = !std::is_convertible_v<Array, View> && !kIsOutput<Array>;

int failures = 0;

void expect(bool holds, std::source_location place = std::source_location::current()) {
  if (holds) return;
  ++failures;
  std::printf("line %u fails\n", place.line());
}

// Whether `view` has this shape, and each element at the address that `element` gives.
bool lies_at(const View& view, const Dims& shape, const auto& element) {
  if (view.shape != shape || view.strides.size() != shape.size()) return false;
  const bool is_matrix = shape.size() == 2;
  for (int i = 0; i < shape[0]; ++i) {
    for (int j = 0; j < (is_matrix ? shape[1] : 1); ++j) {
      const auto offset = i * view.strides[0] + (is_matrix ? j * view.strides[1] : 0);
      const void* address = static_cast<const char*>(view.data) + offset;
      if (address != element(i, j)) return false;
    }
  }
  return true;
}

void check_ranges() {
  static_assert(kIsOutput<std::vector<float>&> && kIsOnlyInput<const std::vector<float>&>);
  static_assert(kIsOutput<std::span<float>> && kIsOutput<const std::span<float>&>);
  static_assert(kIsOnlyInput<std::span<const float>>);
  static_assert(kIsRefused<std::vector<float>> && kIsRefused<std::array<float, 3>>);
  static_assert(kIsOnlyInput<const std::vector<float>>);
  static_assert(kIsRefused<std::vector<void*>&> && kIsRefused<std::vector<bool>&>);

  std::int16_t values[5]{};
  expect(lies_at(values, {5}, [&](int i, int) { return &values[i]; }));
  const strew::MutableView tail = std::span(values).subspan(2);
  expect(tail.dtype == DType::int16);
  expect(lies_at(tail, {3}, [&](int i, int) { return &values[2 + i]; }));
}

// Has the shape of a `std::mdspan`, but owns its memory, and knows its rank only at run time.
struct Grid {
  double cells[6];
  int axes = 2;

  [[nodiscard]] int rank() const { return axes; }
  [[nodiscard]] int extent(int axis) const { return axis == 0 ? 2 : 3; }
  [[nodiscard]] int stride(int axis) const { return axis == 0 ? 1 : 2; }
  double* data_handle() { return cells; }
  [[nodiscard]] const double* data_handle() const { return cells; }
};

void check_own_type() {
  static_assert(kIsOutput<Grid&> && kIsOnlyInput<const Grid&> && kIsRefused<Grid>);
  Grid grid{};
  expect(lies_at(grid, {2, 3}, [&](int i, int j) { return &grid.cells[i + 2 * j]; }));
}

template <class Matrix>
bool is_matrix(Matrix&& matrix) {
  return lies_at(matrix, {matrix.rows(), matrix.cols()},
                 [&](int i, int j) { return &matrix.coeffRef(i, j); });
}

template <class Vector>
bool is_vector(Vector&& vector) {
  return lies_at(vector, {vector.size()}, [&](int i, int) { return &vector.coeffRef(i); });
}

template <int Order>
void check_eigen() {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Order>;
  Matrix matrix(4, 5);
  static_assert(kIsOutput<Matrix&> && kIsOnlyInput<const Matrix&> && kIsRefused<Matrix>);
  static_assert(kIsRefused<Eigen::Array3i> && kIsRefused<Eigen::VectorXd>);
  static_assert(kIsOutput<Eigen::Map<Matrix>> && kIsOnlyInput<Eigen::Map<const Matrix>>);
  static_assert(kIsOutput<Eigen::Ref<Matrix>> && kIsOutput<decltype(matrix.topRows(1))>);
  static_assert(kIsOnlyInput<decltype(std::as_const(matrix).topRows(1))>);
  static_assert(kIsRefused<decltype(matrix + matrix)> && kIsRefused<decltype(matrix.reverse())>);

  expect(View(matrix).dtype == DType::float32);
  expect(is_matrix(matrix));
  expect(is_matrix(matrix.block(1, 2, 3, 2)));
  expect(is_matrix(matrix.topRows(1)));
  expect(is_matrix(matrix.transpose()));
  expect(is_matrix(matrix.array()));
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  Eigen::Map<Matrix, 0, Stride> spaced(matrix.data(), 2, 3, Stride(7, 2));
  expect(is_matrix(spaced));
  expect(is_vector(matrix.row(1)));
  expect(is_vector(matrix.col(2).tail(3)));
  expect(is_vector(matrix.diagonal()));
  expect(is_vector(spaced.diagonal()));
  expect(is_vector(spaced.diagonal().transpose().array()));
  expect(View(std::as_const(spaced).diagonal()).strides == Dims{36});

  Eigen::Matrix<std::complex<float>, 3, 3, Order> complex;
  expect(is_matrix(complex.imag()));
  expect(is_vector(complex.real().diagonal()));
  expect(is_vector(complex.diagonal().imag()));
}

#ifdef __cpp_lib_mdspan
using Extents = std::dextents<int, 2>;

struct Negated : std::default_accessor<float> {
  using reference = float;
  static float access(const float* data, std::size_t i) { return -data[i]; }
};

struct OddElements : std::default_accessor<float> {
  static float& access(float* data, std::size_t i) { return data[2 * i + 1]; }
};

struct ReadOnly : std::default_accessor<float> {
  using reference = const float&;
  static const float& access(const float* data, std::size_t i) { return data[i]; }
};

struct RealParts : std::default_accessor<float> {
  using data_handle_type = std::complex<float>*;
};

// Row-major after a header of 3 elements.
template <bool IsStrided>
struct AfterHeader {
  template <class>
  struct mapping : std::layout_right::mapping<Extents> {
    using Base = std::layout_right::mapping<Extents>;
    using Base::Base;
    using layout_type = AfterHeader;
    static constexpr bool is_always_strided() { return IsStrided; }
    int operator()(auto i, auto j) const { return 3 + Base::operator()(i, j); }
  };
};

bool is_mdspan(const auto& span) {
  return lies_at(span, {span.extent(0), span.extent(1)}, [&](int i, int j) { return &span[i, j]; });
}

void check_mdspan() {
  static_assert(kIsOutput<std::mdspan<float, Extents>>);
  static_assert(kIsOnlyInput<std::mdspan<const float, Extents>>);
  static_assert(kIsRefused<std::mdspan<float, Extents, std::layout_right, Negated>>);
  static_assert(kIsRefused<std::mdspan<float, Extents, std::layout_right, RealParts>>);
  static_assert(kIsOnlyInput<std::mdspan<float, Extents, std::layout_right, ReadOnly>>);
  static_assert(kIsRefused<std::mdspan<float, Extents, AfterHeader<false>>>);

  float values[20]{};
  expect(is_mdspan(std::mdspan<float, Extents>(values, 4, 5)));
  expect(is_mdspan(std::mdspan<float, std::extents<unsigned, 4, 5>, std::layout_left>(values)));
  expect(
      is_mdspan(std::mdspan(values, std::layout_stride::mapping(Extents(2, 3), std::array{2, 7}))));
  expect(is_mdspan(std::mdspan<float, Extents, AfterHeader<true>>(values, 2, 3)));
  expect(is_mdspan(std::mdspan<float, Extents, std::layout_right, OddElements>(values, 2, 3)));
  expect(is_mdspan(std::mdspan<float, Extents>(values, 1, 5)));
  expect(is_mdspan(std::mdspan<float, Extents>(nullptr, 0, 5)));
  expect(View(std::mdspan(values, 2, 2, 5)).strides == Dims{40, 20, 4});
  const View scalar = std::mdspan<float, std::extents<int>>(values + 1);
  expect(scalar.rank() == 0 && scalar.data == values + 1);
}
#endif

}  // namespace

int main() try {
  check_ranges();
  check_own_type();
  check_eigen<Eigen::ColMajor>();
  check_eigen<Eigen::RowMajor>();
#ifdef __cpp_lib_mdspan
  check_mdspan();
  std::puts("with std::mdspan");
#endif
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
