#include <algorithm>
#include <string>

#include "support.hpp"

namespace strew::c_test {
namespace {

TEST(CTwoPhase, OnlyTheSecondPhaseReadsValues) {
  Floats cache({2, 3}, {1, 2, 3, 4, 5, 6});
  Indices starts({2}, {0, 3});
  Floats updates({2, 1}, {8, 9});
  Prepared call;
  ASSERT_TRUE(
      ok(strew_ascend_prepare_scatter(cache, starts, updates, 1, &call.size, &call.executor)));
  EXPECT_TRUE(refused(call.execute(), STREW_ERROR_INDEX, "is 3"));
  EXPECT_TRUE(holds(cache, {1, 2, 3, 4, 5, 6}));

  starts.values[1] = 2;
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(cache, {8, 2, 3, 4, 5, 9}));
  starts.values[0] = 1;
  updates.values[0] = 7;
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(cache, {8, 7, 3, 4, 5, 9}));
}

TEST(CTwoPhase, TheExecutorKeepsNoStructOfTheCallers) {
  Floats x({4, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  Floats y = unwritten({4, 2});
  Indices indices({3, 1}, {2, 4, 2});
  Floats updates({3, 2}, {1, 2, 3, 4, 5, 6});
  Prepared call;
  ASSERT_TRUE(ok(
      strew_ascend_prepare_tensor_scatter_sub(x, indices, updates, y, &call.size, &call.executor)));
  x.c = y.c = indices.c = updates.c = {};
  for (Shape* shape : {&x.shape, &y.shape, &indices.shape, &updates.shape}) shape->at(0) = -1;
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(y, {1, 2, 3, 4, -1, -2, 7, 8}));

  const strew_explanation found = call.explain();
  EXPECT_STREQ(found.name, "ascend.tensor_scatter_sub");
  EXPECT_STREQ(found.form, "nd");
  EXPECT_STREQ(found.op, "sub");
  EXPECT_STREQ(found.negative, "out_of_range");
  EXPECT_STREQ(found.bounds, "drop");
  EXPECT_EQ((Shape{found.x_elements, found.steps, found.index_depth, found.window_elements,
                   found.skipped, found.out_of_range}),
            (Shape{8, 3, 1, 2, 1, 1}));
  EXPECT_EQ(Shape(found.x_strides, found.x_strides + 3), (Shape{2, 1, 0}));
  EXPECT_EQ(found.scratch_bytes, call.size);
}

TEST(CTwoPhase, AFailedFirstPhaseLeavesNothingToFree) {
  const Floats x({1, 1}, {1});
  std::size_t size = 1;
  auto* executor = reinterpret_cast<strew_executor*>(&size);
  EXPECT_TRUE(refused(strew_ascend_prepare_scatter(x, nullptr, x, 1, &size, &executor),
                      STREW_ERROR_VALUE, "ascend.scatter: indices is null"));
  EXPECT_EQ(size, 0U);
  EXPECT_EQ(executor, nullptr);
}

// The updates are the output, so the call needs room for a copy.
class CWorkspace : public testing::Test {
 protected:
  Floats x{{3}, {1, 2, 3}};
  Indices index{{3}, {1, 2, 0}};
  Prepared call{{.struct_size = sizeof(strew_request),
                 .name = "scatter",
                 .out = x,
                 .x = x,
                 .indices = index,
                 .updates = x,
                 .op = STREW_OP_SET}};
};

TEST_F(CWorkspace, AShortOrNullOneIsRefused) {
  ASSERT_GT(call.size, 0U);
  std::vector<char> workspace(call.size);
  EXPECT_TRUE(refused(strew_execute(workspace.data(), call.size - 1, call.executor, nullptr),
                      STREW_ERROR_VALUE, "the call needs " + std::to_string(call.size)));
  EXPECT_TRUE(refused(strew_execute(nullptr, call.size, call.executor, nullptr), STREW_ERROR_VALUE,
                      "the workspace is null"));
  EXPECT_TRUE(holds(x, {1, 2, 3}));
}

TEST_F(CWorkspace, AnyAlignmentServesAndNothingOutsideIsTouched) {
  for (std::size_t offset = 0; offset < 300; ++offset) {
    std::ranges::copy(std::vector<float>{1, 2, 3}, x.values.begin());
    std::vector<char> memory(call.size + 600, 'u');
    ASSERT_TRUE(ok(strew_execute(&memory[offset], call.size, call.executor, nullptr)));
    ASSERT_TRUE(holds(x, {3, 1, 2}));
    std::fill_n(&memory[offset], call.size, 'u');
    ASSERT_EQ(std::ranges::count(memory, 'u'), std::ssize(memory)) << offset;
  }
}

TEST_F(CWorkspace, AnExplanationFillsOnlyTheCallersVersion) {
  struct {
    strew_explanation known;
    std::int64_t added;
  } memory{{.struct_size = offsetof(strew_explanation, steps), .steps = -1}, -1};
  ASSERT_TRUE(ok(strew_explain(call.executor, &memory.known)));
  EXPECT_EQ((Shape{memory.known.x_elements, memory.known.steps, memory.added}), (Shape{3, -1, -1}));

  memory.known.struct_size = sizeof memory;
  ASSERT_TRUE(ok(strew_explain(call.executor, &memory.known)));
  EXPECT_EQ((Shape{memory.known.steps, memory.added}), (Shape{3, 0}));
  EXPECT_EQ(memory.known.struct_size, sizeof memory);
}

TEST(CTwoPhase, SeveralRequestsAreWrittenTogetherOrNotAtAll) {
  Floats keys({1, 3}, {1, 2, 3});
  Floats values({1, 2}, {4, 5});
  Indices start({}, {2});
  const Floats update({1, 1}, {9});
  const auto into = [&](const Floats& cache) {
    return strew_request{.struct_size = sizeof(strew_request),
                         .name = "update_cache",
                         .out = cache,
                         .x = cache,
                         .indices = start,
                         .updates = update,
                         .axis = 1};
  };
  const strew_request first = into(keys);
  const strew_request second = into(values);
  const strew_request* both[] = {&first, &second};
  Prepared call;
  EXPECT_TRUE(refused(strew_prepare_all(both, 0, &call.size, &call.executor), STREW_ERROR_VALUE,
                      "at least one"));
  ASSERT_TRUE(ok(strew_prepare_all(both, 2, &call.size, &call.executor)));
  EXPECT_TRUE(refused(call.execute(), STREW_ERROR_INDEX, "is 2"));
  EXPECT_TRUE(holds(keys, {1, 2, 3}));

  start.values[0] = 1;
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(keys, {1, 9, 3}));
  EXPECT_TRUE(holds(values, {4, 9}));
}

}  // namespace
}  // namespace strew::c_test
