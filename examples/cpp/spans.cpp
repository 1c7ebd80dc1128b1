// A `std::span`, a `std::mdspan`, and a type of your own that has its shape, as strew's tensors.
//
//     cmake -B build && cmake --build build && build/spans

#include <array>
#include <cstdio>
#include <exception>
#include <span>
#include <strew/strew.hpp>
#include <version>
#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif

namespace {

// An image whose rows are padded. These four members are all that strew needs.
struct Image {
  int* pixels;
  int height, width, pitch;

  static constexpr int rank() { return 2; }
  [[nodiscard]] int extent(int axis) const { return axis == 0 ? height : width; }
  [[nodiscard]] int stride(int axis) const { return axis == 0 ? pitch : 1; }
  [[nodiscard]] int* data_handle() const { return pixels; }
};

void print(const char* title, std::span<const int> values) {
  std::printf("%s:", title);
  for (const int value : values) std::printf(" %d", value);
  std::printf("\n");
}

}  // namespace

int main() try {
  const std::array ids{1, 0, 1};
  const std::array values{1, 2, 4};
  std::array<int, 6> memory{};

  // A temporary that only refers to memory may be an output.
  strew::segment_reduce(std::span(memory).last(2), values, ids, strew::Op::add);
  print("span", memory);

  const Image image{.pixels = memory.data(), .height = 2, .width = 2, .pitch = 3};
  strew::scatter(image, image, ids, values, strew::Op::add, /*axis=*/1);
  print("image", memory);

#ifdef __cpp_lib_mdspan
  const std::mdspan<int, std::extents<int, 2, 3>, std::layout_left> matrix(memory.data());
  strew::scatter(matrix, matrix, ids, values, strew::Op::set);
  print("mdspan", memory);
#endif
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
