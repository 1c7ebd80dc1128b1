// Adds each token's gradient to its row of an embedding table.
//
//     cmake -B build && cmake --build build && build/embedding_gradient

#include <cstdint>
#include <cstdio>
#include <exception>
#include <strew/strew.hpp>
#include <vector>

int main() try {
  std::vector<float> table{1, 1, 2, 2, 3, 3};
  const std::vector<std::int64_t> tokens{2, 0, -1, 2};  // -1 is padding
  const std::vector<float> gradients{10, 20, 30, 40, 50, 60, 70, 80};

  const strew::MutableView rows(table.data(), {3, 2});
  const strew::View updates(gradients.data(), {4, 2});
  strew::scatter(rows, rows, tokens, updates, strew::Op::add, /*axis=*/0,
                 {.negative = strew::Negative::drop});

  try {
    const std::vector<std::int64_t> unknown{0, 1, 2, 3};
    strew::scatter(rows, rows, unknown, updates, strew::Op::add);
  } catch (const strew::Error& error) {
    std::printf("refused, with nothing written: %s\n", error.what());
  }

  for (int row = 0; row < 3; ++row) {
    std::printf("row %d: %g %g\n", row, table[2 * row], table[2 * row + 1]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
