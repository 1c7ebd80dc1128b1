#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "strew/strew.hpp"

// One call under JAX's rules and under tenferro's, on an original that is not zero.

namespace strew {
namespace {

using Floats = std::vector<double>;

struct Row {
  std::vector<std::int64_t> ids;
  Floats jax_set;
  Floats tenferro_scatter;
};

TEST(Origin, JaxSetsWhereTenferroAddsAndClamps) {
  const Floats x{10, 11, 12};
  const Row rows[] = {{{1}, {10, 99, 12}, {10, 110, 12}},
                      {{1, 1}, {10, 99, 12}, {10, 209, 12}},
                      {{5}, {10, 11, 12}, {10, 11, 111}},
                      {{-1}, {10, 11, 99}, {109, 11, 12}}};
  for (const Row& row : rows) {
    const Floats updates(row.ids.size(), 99);
    Floats out(3);
    const KeyPart key[] = {KeyPart::take(row.ids)};
    dialects::jax::at_update(out, x, key, updates, Op::set);
    EXPECT_EQ(out, row.jax_set);

    dialects::tenferro::scatter(
        out, x, row.ids, updates,
        {.inserted_window_dims = {0}, .scatter_dims_to_operand_dims = {0}, .index_vector_dim = 1});
    EXPECT_EQ(out, row.tenferro_scatter);

    dialects::tenferro::set_at(out, x, row.ids, updates);
    EXPECT_EQ(out, row.jax_set);
  }
}

}  // namespace
}  // namespace strew
