#include <cmath>
#include <string>

#include "strew/operator.hpp"
#include "strew/runtime.hpp"
#include "support.hpp"

// Every argument of every one-shot call reaches the library.

namespace strew::c_test {
namespace {

constexpr std::int64_t kZero[] = {0};
constexpr std::int64_t kOne[] = {1};

strew_key_part take(const strew_tensor* index) { return {.kind = STREW_KEY_INDEX, .index = index}; }

class CCalls : public testing::Test {
 protected:
  Floats x{{2, 3}, {1, 2, 3, 4, 5, 6}};
  Floats out = unwritten({2, 3});
  strew_options options{.struct_size = sizeof options};
};

TEST_F(CCalls, DuplicatesFoldInInputOrder) {
  Floats one({1}, {1});
  ASSERT_TRUE(ok(strew_scatter(one, one, Indices({3}, {0, 0, 0}),
                               Floats({3}, {0x1p24F, -0x1p24F, 3}), STREW_OP_ADD, 0, nullptr)));
  EXPECT_TRUE(holds(one, {3}));
}

TEST_F(CCalls, AnExactSumLosesNothing) {
  Floats one({1}, {1});
  options.accumulator = STREW_ACCUMULATOR_EXACT;
  ASSERT_TRUE(ok(strew_scatter(one, one, Indices({3}, {0, 0, 0}),
                               Floats({3}, {0x1p100F, -0x1p100F, 3}), STREW_OP_ADD, 0, &options)));
  EXPECT_TRUE(holds(one, {4}));
}

TEST_F(CCalls, EveryOpHasItsNumber) {
  const std::pair<strew_op, float> results[] = {
      {STREW_OP_SET, 4}, {STREW_OP_ADD, 30}, {STREW_OP_SUB, 18}, {STREW_OP_MUL, 192},
      {STREW_OP_DIV, 3}, {STREW_OP_MIN, 2},  {STREW_OP_MAX, 24}, {STREW_OP_MEAN, 10}};
  for (const auto& [op, result] : results) {
    Floats one({1}, {24});
    ASSERT_TRUE(ok(strew_scatter(one, one, Indices({2}, {0, -1}), Floats({2}, {2, 4}), op, 0, {})));
    EXPECT_TRUE(holds(one, {result})) << op;
  }
}

TEST_F(CCalls, TheBitwiseOpsHaveTheirNumbers) {
  const std::pair<strew_op, std::int64_t> results[] = {
      {STREW_OP_AND, 0b0100}, {STREW_OP_OR, 0b1111}, {STREW_OP_XOR, 0b0111}};
  for (const auto& [op, result] : results) {
    Indices one({1}, {0b1100});
    const Indices updates({2}, {0b0110, 0b1101});
    ASSERT_TRUE(ok(strew_scatter(one, one, Indices({2}, {0, -1}), updates, op, 0, {})));
    EXPECT_TRUE(holds(one, {result})) << op;
  }
}

TEST_F(CCalls, Slices) {
  const Indices index({2}, {2, -3});
  Floats read = unwritten({2, 2});
  ASSERT_TRUE(ok(strew_gather(read, x, index, 1, nullptr)));
  EXPECT_TRUE(holds(read, {3, 1, 6, 4}));
  ASSERT_TRUE(ok(strew_scatter(out, x, index, read, STREW_OP_MUL, 1, nullptr)));
  EXPECT_TRUE(holds(out, {1, 2, 9, 16, 5, 36}));
}

TEST_F(CCalls, Nd) {
  const Indices indices({3, 2}, {1, 2, 0, 1, 1, 2});
  Floats read = unwritten({3});
  ASSERT_TRUE(ok(strew_gather_nd(read, x, indices, nullptr)));
  EXPECT_TRUE(holds(read, {6, 2, 6}));
  ASSERT_TRUE(ok(strew_scatter_nd(out, x, indices, read, STREW_OP_SUB, nullptr)));
  EXPECT_TRUE(holds(out, {1, 0, 3, 4, 5, -6}));
}

TEST_F(CCalls, Elements) {
  const Indices index({2, 1}, {2, 1});
  Floats read = unwritten({2, 1});
  ASSERT_TRUE(ok(strew_gather_elements(read, x, index, -1, nullptr)));
  EXPECT_TRUE(holds(read, {3, 5}));
  ASSERT_TRUE(ok(strew_scatter_elements(out, x, index, read, STREW_OP_ADD, -1, nullptr)));
  EXPECT_TRUE(holds(out, {1, 2, 6, 4, 10, 6}));
}

TEST_F(CCalls, WindowsWithBatchingDims) {
  const Indices starts({2, 1}, {1, 0});
  const strew_gather_dims gather{.struct_size = sizeof gather,
                                 .offset_dims = {kOne, 1},
                                 .start_index_map = {kOne, 1},
                                 .index_vector_dim = 1,
                                 .operand_batching_dims = {kZero, 1},
                                 .start_indices_batching_dims = {kZero, 1}};
  const std::int64_t sizes[] = {1, 2};
  Floats read = unwritten({2, 2});
  ASSERT_TRUE(ok(strew_gather_windows(read, x, starts, &gather, {sizes, 2}, nullptr)));
  EXPECT_TRUE(holds(read, {2, 3, 4, 5}));

  const strew_scatter_dims scatter{.struct_size = sizeof scatter,
                                   .update_window_dims = {kOne, 1},
                                   .scatter_dims_to_operand_dims = {kOne, 1},
                                   .index_vector_dim = 1,
                                   .input_batching_dims = {kZero, 1},
                                   .scatter_indices_batching_dims = {kZero, 1}};
  ASSERT_TRUE(ok(strew_scatter_windows(out, x, starts, read, STREW_OP_ADD, &scatter, nullptr)));
  EXPECT_TRUE(holds(out, {1, 4, 6, 8, 10, 6}));
}

TEST_F(CCalls, Keys) {
  const Indices row({}, {1});
  const strew_key_part key[] = {take(row), {STREW_KEY_SLICE, nullptr, STREW_NONE, STREW_NONE, -2}};
  Floats read = unwritten({2});
  ASSERT_TRUE(ok(strew_gather_at(read, x, key, 2, nullptr)));
  EXPECT_TRUE(holds(read, {6, 4}));

  const strew_key_part middle[] = {{STREW_KEY_ELLIPSIS},
                                   {STREW_KEY_SLICE, nullptr, 1, -1, STREW_NONE}};
  ASSERT_TRUE(ok(strew_scatter_at(out, x, middle, 2, Floats({}, {9}), STREW_OP_SET, nullptr)));
  EXPECT_TRUE(holds(out, {1, 9, 3, 4, 9, 6}));
}

TEST_F(CCalls, Caches) {
  const Indices starts({2}, {1, 0});
  ASSERT_TRUE(ok(strew_update_cache(x, starts, Floats({2, 2}, {7, 8, 9, 10}), 1, nullptr)));
  EXPECT_TRUE(holds(x, {1, 7, 8, 9, 10, 6}));
  Floats read = unwritten({2, 1});
  ASSERT_TRUE(ok(strew_read_cache(read, x, starts, 1, 1, nullptr)));
  EXPECT_TRUE(holds(read, {7, 9}));
}

TEST_F(CCalls, PagedAndScaledCaches) {
  using Codes = Tensor<std::int8_t>;
  const Codes keys({2, 2}, {0, 0, 0, 0});
  const Codes values({2, 2}, {0, 0, 0, 0});
  const Floats tokens({2}, {2.5, -100});
  const Floats one({}, {1});
  Floats half({}, {0});
  const Indices slots({2}, {3, 0});
  const strew_tensor* caches[] = {keys, values};
  const strew_tensor* updates[] = {tokens, tokens};
  const strew_tensor* scales[] = {one, half};
  EXPECT_TRUE(refused(strew_update_paged_cache(2, caches, slots, updates, scales, 1, nullptr),
                      STREW_ERROR_VALUE, "update_paged_cache: scale is 0"));
  EXPECT_TRUE(refused(strew_update_paged_cache(2, nullptr, slots, updates, scales, 1, nullptr),
                      STREW_ERROR_VALUE, "update_paged_cache: caches is null"));
  EXPECT_TRUE(holds(keys, {0, 0, 0, 0}));
  half.values[0] = 0.5;
  ASSERT_TRUE(ok(strew_update_paged_cache(2, caches, slots, updates, scales, 1, nullptr)));
  EXPECT_TRUE(holds(keys, {-100, 0, 0, 2}));

  const float fill = 9;
  const strew_options padded{
      .struct_size = sizeof padded, .negative = STREW_NEGATIVE_DROP, .fill_value = &fill};
  Floats read = unwritten({2});
  ASSERT_TRUE(ok(strew_read_paged_cache(read, values, Indices({2}, {-1, 0}), half, 1, &padded)));
  EXPECT_TRUE(holds(read, {9, -64}));

  const Floats entry({1, 1}, {3});
  const Indices starts({1}, {1});
  updates[0] = entry;
  ASSERT_TRUE(ok(strew_update_scaled_cache(1, caches, starts, updates, &scales[1], 1, nullptr)));
  Floats position = unwritten({1, 1});
  ASSERT_TRUE(ok(strew_read_scaled_cache(position, keys, starts, 1, one, 1, nullptr)));
  EXPECT_TRUE(holds(position, {6}));
}

TEST_F(CCalls, JaxSetsWhereTenferroAddsAndClamps) {
  struct Row {
    Shape ids;
    std::vector<float> set;
    std::vector<float> added;
  };
  const Row rows[] = {{{1}, {10, 99, 12}, {10, 110, 12}},
                      {{1, 1}, {10, 99, 12}, {10, 209, 12}},
                      {{5}, {10, 11, 12}, {10, 11, 111}},
                      {{-1}, {10, 11, 99}, {109, 11, 12}}};
  const strew_scatter_dims config{.struct_size = sizeof config,
                                  .inserted_window_dims = {kZero, 1},
                                  .scatter_dims_to_operand_dims = {kZero, 1},
                                  .index_vector_dim = 1};
  const Floats operand({3}, {10, 11, 12});
  Floats result = unwritten({3});
  for (const Row& row : rows) {
    const Shape shape{std::ssize(row.ids)};
    const Indices ids(shape, row.ids);
    const Floats updates(shape, std::vector<float>(row.ids.size(), 99));
    const strew_key_part key = take(ids);
    ASSERT_TRUE(ok(strew_jax_at_update(result, operand, &key, 1, updates, STREW_OP_SET, {}, {})));
    EXPECT_TRUE(holds(result, row.set));
    ASSERT_TRUE(ok(strew_tenferro_scatter(result, operand, ids, updates, &config)));
    EXPECT_TRUE(holds(result, row.added));
    ASSERT_TRUE(ok(strew_tenferro_set_at(result, operand, ids, updates)));
    EXPECT_TRUE(holds(result, row.set));
  }
}

TEST_F(CCalls, JaxTakesModesAndOptions) {
  const Indices rows({1}, {5});
  const strew_key_part key = take(rows);
  ASSERT_TRUE(ok(strew_jax_at_update(out, x, &key, 1, Floats({}, {9}), STREW_OP_SET, "clip", {})));
  EXPECT_TRUE(holds(out, {1, 2, 3, 9, 9, 9}));

  Floats read = unwritten({1, 3});
  ASSERT_TRUE(ok(strew_jax_at_get(read, x, &key, 1, nullptr, nullptr)));
  EXPECT_TRUE(holds(read, {4, 5, 6}));
  const float fill = 0.5;
  options.fill_value = &fill;
  ASSERT_TRUE(ok(strew_jax_at_get(read, x, &key, 1, "fill", &options)));
  EXPECT_TRUE(holds(read, {0.5, 0.5, 0.5}));

  const Indices last({1}, {-1});
  const strew_key_part unwrapped = take(last);
  options.negative = STREW_NEGATIVE_OUT_OF_RANGE;
  ASSERT_TRUE(ok(strew_jax_at_get(read, x, &unwrapped, 1, nullptr, &options)));
  EXPECT_TRUE(holds(read, {1, 2, 3}));
}

TEST_F(CCalls, TenferroGatherClamps) {
  const strew_gather_dims config{.struct_size = sizeof config,
                                 .offset_dims = {kOne, 1},
                                 .collapsed_slice_dims = {kZero, 1},
                                 .start_index_map = {kZero, 1},
                                 .index_vector_dim = 1};
  const std::int64_t sizes[] = {1, 3};
  ASSERT_TRUE(ok(strew_tenferro_gather(out, x, Floats({2, 1}, {8, -1}), &config, {sizes, 2})));
  EXPECT_TRUE(holds(out, {4, 5, 6, 1, 2, 3}));
}

TEST_F(CCalls, Ascend) {
  const Indices tuples({3, 2}, {0, 1, 0, 4, 0, 1});
  const Floats updates({3}, {10, 20, 30});
  ASSERT_TRUE(ok(strew_ascend_tensor_scatter_sub(x, tuples, updates, out)));
  EXPECT_TRUE(holds(out, {1, -38, 3, 4, 5, 6}));

  const strew_request flat{.struct_size = sizeof flat,
                           .name = "ascend.tensor_scatter_sub",
                           .out = out,
                           .x = x,
                           .indices = tuples,
                           .updates = updates,
                           .mode = "flat_bounds"};
  ASSERT_TRUE(ok(strew_run(&flat)));
  EXPECT_TRUE(holds(out, {1, -38, 3, 4, -15, 6}));

  ASSERT_TRUE(ok(strew_ascend_scatter(x, Indices({2}, {2, 0}), Floats({2, 1}, {8, 9}), -1)));
  EXPECT_TRUE(holds(x, {1, 2, 8, 9, 5, 6}));
}

TEST_F(CCalls, OptionsChangeTheRules) {
  const auto after = [](strew_op op, std::int64_t id, float update, strew_options rules) {
    rules.struct_size = sizeof rules;
    Floats row({3}, {1, 2, 3});
    EXPECT_TRUE(
        ok(strew_scatter(row, row, Indices({}, {id}), Floats({}, {update}), op, 0, &rules)));
    return row.values;
  };
  using Row = std::vector<float>;
  EXPECT_EQ(after(STREW_OP_ADD, -1, 9, {.negative = STREW_NEGATIVE_DROP}), (Row{1, 2, 3}));
  EXPECT_EQ(after(STREW_OP_ADD, 4, 9, {.bounds = STREW_BOUNDS_CLAMP}), (Row{1, 2, 12}));
  EXPECT_EQ(after(STREW_OP_ADD, 4, 9, {.bounds = STREW_BOUNDS_PERIODIC}), (Row{1, 11, 3}));
  EXPECT_EQ(after(STREW_OP_ADD, 0, 9, {.exclude_self = 1}), (Row{9, 2, 3}));
  EXPECT_EQ(after(STREW_OP_MAX, 0, NAN, {.nan = STREW_NAN_SKIP}), (Row{1, 2, 3}));
  EXPECT_TRUE(std::isnan(after(STREW_OP_MAX, 0, NAN, {})[0]));

  Floats one({1}, {1});
  options.accumulator = STREW_ACCUMULATOR_FLOAT64;
  ASSERT_TRUE(ok(strew_scatter(one, one, Indices({3}, {0, 0, 0}),
                               Floats({3}, {0x1p24F, -0x1p24F, 3}), STREW_OP_ADD, 0, &options)));
  EXPECT_TRUE(holds(one, {4}));
}

TEST_F(CCalls, BatchDimsReachTheNdForm) {
  const Indices indices({2, 1}, {2, 0});
  Floats read = unwritten({2});
  const strew_request request{.struct_size = sizeof request,
                              .name = "gather_nd",
                              .out = read,
                              .x = x,
                              .indices = indices,
                              .batch_dims = 1};
  ASSERT_TRUE(ok(strew_run(&request)));
  EXPECT_TRUE(holds(read, {3, 4}));
}

TEST(CLibrary, EveryOperatorOfTheTableIsListedAndReachable) {
  std::size_t index = 0;
  for (const Operator& op_def : operators()) {
    const strew_request request{.struct_size = sizeof request,
                                .name = strew_operator_name(index++)};
    ASSERT_EQ(request.name, op_def.name);
    const std::string name(op_def.name.substr(0, op_def.name.find('/')));
    EXPECT_TRUE(refused(strew_run(&request), STREW_ERROR_VALUE, name + ": "));
    EXPECT_TRUE(std::string_view(strew_last_error()).ends_with(" is null")) << name;
  }
  EXPECT_EQ(strew_operator_name(index), nullptr);
}

TEST(CLibrary, DescribesItselfAsCppDoes) {
  EXPECT_EQ(strew_version(), version());
  std::vector<std::string_view> names;
  while (const char* name = strew_backend_name(names.size())) names.emplace_back(name);
  EXPECT_EQ(names, backends());
}

}  // namespace
}  // namespace strew::c_test
