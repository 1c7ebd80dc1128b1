#include <algorithm>
#include <memory>

#include "support.hpp"

namespace strew::c_test {
namespace {

using Plan = std::unique_ptr<strew_plan, decltype(&strew_destroy_plan)>;

Plan plan_of(const strew_tensor* index, std::int64_t size, const strew_options* options = nullptr) {
  strew_plan* plan = nullptr;
  EXPECT_TRUE(ok(strew_create_plan(index, size, options, &plan)));
  return {plan, strew_destroy_plan};
}

const strew_tensor* index_of(const Plan& plan) { return strew_plan_index(plan.get()); }

constexpr strew_options kPadded{.struct_size = sizeof kPadded, .negative = STREW_NEGATIVE_DROP};

TEST(CPlan, GivesTheSerialBitsWhateverBecomesOfTheIndex) {
  LargeScatter scatter(2000, 64, 20'000);
  const Plan plan = plan_of(scatter.index, 2000);
  std::ranges::fill(scatter.index.values, 1 << 30);
  strew_request request = scatter.request();
  request.indices = index_of(plan);
  scatter.options.threads = 3;
  ASSERT_TRUE(ok(strew_run(&request)));
  EXPECT_TRUE(scatter.out.values == scatter.expected);
}

TEST(CPlan, BringsItsPoliciesToGathersKeysAndSegments) {
  const Plan plan = plan_of(Indices({4}, {2, -1, 0, 2}), 4, &kPadded);
  const Floats x({4}, {1, 2, 4, 8});
  const Floats out = unwritten({4});
  ASSERT_TRUE(ok(strew_gather(out, x, index_of(plan), 0, nullptr)));
  EXPECT_TRUE(holds(out, {4, 0, 1, 4}));

  const strew_tensor copy = *index_of(plan);
  const strew_key_part key{.kind = STREW_KEY_INDEX, .index = &copy};
  ASSERT_TRUE(ok(strew_scatter_at(out, x, &key, 1, x, STREW_OP_ADD, nullptr)));
  EXPECT_TRUE(holds(out, {5, 2, 13, 8}));

  strew_shape shape;
  ASSERT_TRUE(ok(strew_segment_shape(x, index_of(plan), STREW_NONE, nullptr, &shape)));
  EXPECT_EQ(shape.extents[0], 4);
  ASSERT_TRUE(ok(strew_segment_reduce(out, x, index_of(plan), STREW_OP_ADD, nullptr)));
  EXPECT_TRUE(holds(out, {4, 0, 9, 0}));

  std::int64_t count = 0;
  strew_unique_ids* found = nullptr;
  ASSERT_TRUE(ok(strew_find_unique_ids(index_of(plan), STREW_NONE, nullptr, &count, &found)));
  strew_destroy_unique_ids(found);
  EXPECT_EQ(count, 2);
}

TEST(CPlan, FollowsEachCallsRuleIfItNamesNone) {
  const Plan plan = plan_of(Indices({2}, {0, -1}), 2);
  const Floats values({2}, {1, 2});
  const Floats out = unwritten({2});
  EXPECT_TRUE(refused(strew_segment_reduce(out, values, index_of(plan), STREW_OP_ADD, nullptr),
                      STREW_ERROR_INDEX, "ids[1] is -1"));
  ASSERT_TRUE(ok(strew_scatter(out, values, index_of(plan), values, STREW_OP_ADD, 0, nullptr)));
  EXPECT_TRUE(holds(out, {2, 4}));
}

TEST(CEdgePlans, ServeBothDirectionsAndAreDestroyedOneByOne) {
  strew_plan* first = nullptr;
  strew_plan* second = nullptr;
  ASSERT_TRUE(ok(strew_create_edge_plans(Indices({4}, {0, 1, 2, -1}), Indices({4}, {1, 1, 0, 0}), 3,
                                         2, &kPadded, &first, &second)));
  Plan sources(first, strew_destroy_plan);
  const Plan targets(second, strew_destroy_plan);
  const Floats x({3}, {1, 10, 100});
  const Floats there = unwritten({2});
  const Floats back = unwritten({3});
  ASSERT_TRUE(ok(strew_gather_scatter(there, x, index_of(sources), index_of(targets), STREW_OP_ADD,
                                      nullptr, nullptr)));
  EXPECT_TRUE(holds(there, {100, 11}));
  ASSERT_TRUE(ok(strew_gather_scatter(back, there, index_of(targets), index_of(sources),
                                      STREW_OP_ADD, nullptr, nullptr)));
  EXPECT_TRUE(holds(back, {11, 11, 100}));
  EXPECT_TRUE(refused(strew_gather_scatter(there, there, index_of(sources), index_of(targets),
                                           STREW_OP_ADD, nullptr, nullptr),
                      STREW_ERROR_VALUE, "the plan was made for size"));

  sources.reset();
  const Floats read = unwritten({4});
  ASSERT_TRUE(ok(strew_gather(read, there, index_of(targets), 0, nullptr)));
  EXPECT_TRUE(holds(read, {11, 11, 100, 100}));
}

TEST(CEdgePlans, AreBothNullAfterARefusal) {
  const Indices ends({2}, {0, 2});
  const Plan other = plan_of(ends, 3);
  strew_plan* sources = other.get();
  strew_plan* targets = other.get();
  const auto create = [&](const strew_tensor* to, std::int64_t size, strew_plan** second) {
    return strew_create_edge_plans(ends, to, 3, size, nullptr, &sources, second);
  };
  EXPECT_TRUE(refused(create(ends, 2, &targets), STREW_ERROR_INDEX, "target_index[1] is 2"));
  EXPECT_TRUE(refused(create(Indices({1}, {0}), 3, &targets), STREW_ERROR_VALUE, "equally long"));
  EXPECT_TRUE(refused(create(ends, -1, &targets), STREW_ERROR_VALUE, "negative"));
  EXPECT_TRUE(refused(create(nullptr, 3, &targets), STREW_ERROR_VALUE, "target_index"));
  EXPECT_TRUE(refused(create(ends, 3, nullptr), STREW_ERROR_VALUE, "targets"));
  EXPECT_TRUE(refused(create(ends, 3, &sources), STREW_ERROR_VALUE, "two variables"));
  EXPECT_EQ(sources, nullptr);
  EXPECT_EQ(targets, nullptr);
}

TEST(CMessages, TakeTheZerosOnlyIfAsked) {
  const Floats x({2}, {3, 5});
  const Indices sources({2}, {0, 1});
  const Indices targets({2}, {0, 0});
  const Floats out = unwritten({2});
  const auto multiply = [&](const strew_options& options) {
    return strew_gather_scatter(out, x, sources, targets, STREW_OP_MUL, nullptr, &options);
  };
  strew_options options{.struct_size = sizeof options, .include_zeros = 1};
  ASSERT_TRUE(ok(multiply(options)));
  EXPECT_TRUE(holds(out, {0, 0}));

  // A program that was compiled before the field existed.
  options.struct_size = offsetof(strew_options, include_zeros);
  ASSERT_TRUE(ok(multiply(options)));
  EXPECT_TRUE(holds(out, {15, 1}));

  options = {.struct_size = sizeof options, .exclude_self = 1, .include_zeros = 1};
  EXPECT_TRUE(refused(multiply(options), STREW_ERROR_VALUE, "keep one of the two"));
  options = {.struct_size = sizeof options, .fill_value = x.values.data()};
  EXPECT_TRUE(refused(multiply(options), STREW_ERROR_VALUE, "there is no fill_value"));
  EXPECT_TRUE(holds(out, {15, 1}));
}

TEST(CPlan, ServesTheNdForm) {
  const std::int64_t size[] = {2, 2};
  strew_plan* made = nullptr;
  ASSERT_TRUE(
      ok(strew_create_nd_plan(Indices({3, 2}, {1, 0, 0, -1, 1, 0}), {size, 2}, nullptr, &made)));
  const Plan plan(made, strew_destroy_plan);
  const Floats x({2, 2}, {10, 20, 30, 40});
  ASSERT_TRUE(
      ok(strew_scatter_nd(x, x, index_of(plan), Floats({3}, {1, 2, 4}), STREW_OP_ADD, nullptr)));
  EXPECT_TRUE(holds(x, {10, 22, 35, 40}));
}

TEST(CPlan, MayBeDestroyedBeforeItsExecutor) {
  const LargeScatter scatter(500, 64, 5000);
  Plan plan = plan_of(scatter.index, 500);
  strew_request request = scatter.request();
  request.indices = index_of(plan);
  const Prepared call(request);
  plan.reset();
  // Likely to take the memory of a plan that was really freed.
  const Plan other = plan_of(Indices({5000}, Shape(5000)), 500);
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(scatter.out.values == scatter.expected);
}

TEST(CPlan, IsNotMadeFromBadArguments) {
  const Indices index({2}, {0, 3});
  const Plan good = plan_of(index, 4);
  strew_plan* plan = good.get();
  EXPECT_TRUE(refused(strew_create_plan(index, 3, nullptr, &plan), STREW_ERROR_INDEX, "is 3"));
  EXPECT_EQ(plan, nullptr);
  EXPECT_TRUE(refused(strew_create_plan(index, -1, nullptr, &plan), STREW_ERROR_VALUE, "-1"));
  EXPECT_TRUE(refused(strew_create_plan(nullptr, 4, nullptr, &plan), STREW_ERROR_VALUE, "null"));
  EXPECT_TRUE(refused(strew_create_plan(index, 4, nullptr, nullptr), STREW_ERROR_VALUE, "null"));
  EXPECT_TRUE(refused(strew_create_nd_plan(index, {nullptr, 2}, nullptr, &plan), STREW_ERROR_VALUE,
                      "size"));
  EXPECT_EQ(strew_plan_index(nullptr), nullptr);
  strew_destroy_plan(nullptr);
}

TEST(CPlan, IsRefusedWhereItDoesNotFit) {
  const Indices index({2}, {0, 1});
  const strew_options wrapping{.struct_size = sizeof wrapping, .negative = STREW_NEGATIVE_FROM_END};
  const Plan plan = plan_of(index, 2, &wrapping);
  const Floats x({2}, {1, 2});
  const Floats out = unwritten({2});
  const auto value_error = [](strew_status status, std::string_view words) {
    return refused(status, STREW_ERROR_VALUE, words);
  };
  EXPECT_TRUE(value_error(strew_gather(out, unwritten({3}), index_of(plan), 0, nullptr), "size"));
  EXPECT_TRUE(value_error(strew_gather(out, x, index_of(plan), 0, &kPadded), "negative"));
  EXPECT_TRUE(value_error(strew_gather(index_of(plan), index, index, 0, nullptr), "out is a plan"));
  strew_tensor shifted = *index_of(plan);
  shifted.byte_offset = 8;
  EXPECT_TRUE(value_error(strew_gather(out, x, &shifted, 0, nullptr), "changed copy"));
  EXPECT_TRUE(holds(out, {-7, -7}));
}

struct CGatherScatter : testing::Test {
  Floats x{{2, 2}, {1, 2, 10, 20}};
  Indices sources{{3}, {0, 1, 1}};
  Indices targets{{3}, {2, 2, 0}};
  Floats weights{{3}, {2, 1, 0.5}};
  Floats out = unwritten({3, 2});
};

TEST_F(CGatherScatter, FoldsRowsIntoZeros) {
  ASSERT_TRUE(ok(strew_gather_scatter(out, x, sources, targets, STREW_OP_ADD, weights, nullptr)));
  EXPECT_TRUE(holds(out, {5, 10, 0, 0, 12, 24}));
  ASSERT_TRUE(ok(strew_gather_scatter(out, x, sources, targets, STREW_OP_SUB, nullptr, nullptr)));
  EXPECT_TRUE(holds(out, {-10, -20, 0, 0, -11, -22}));
}

TEST_F(CGatherScatter, RunsInTwoPhasesOnWhatTheTensorsThenHold) {
  const Plan plan = plan_of(targets, 3);
  const strew_request request{.struct_size = sizeof request,
                              .name = "gather_scatter",
                              .out = out,
                              .x = x,
                              .indices = index_of(plan),
                              .op = STREW_OP_ADD,
                              .source_index = sources,
                              .weights = weights};
  strew_shape shape;
  ASSERT_TRUE(ok(strew_result_shape(&request, &shape)));
  EXPECT_EQ(Shape(shape.extents, shape.extents + shape.ndim), out.shape);
  const Prepared call(request);
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(out, {5, 10, 0, 0, 12, 24}));
  weights.values[0] = 3;
  sources.values[2] = 0;
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(out, {0.5, 1, 0, 0, 13, 26}));
}

TEST_F(CGatherScatter, WritesNothingIfItIsRefused) {
  const auto run = [&](const strew_tensor* from) {
    return strew_gather_scatter(out, x, from, targets, STREW_OP_ADD, weights, nullptr);
  };
  EXPECT_TRUE(refused(run(nullptr), STREW_ERROR_VALUE, "source_index is null"));
  EXPECT_TRUE(refused(run(Indices({3}, {0, 1, 2})), STREW_ERROR_INDEX, "source_index[2]"));
  targets.values[2] = 3;
  EXPECT_TRUE(refused(run(sources), STREW_ERROR_INDEX, "target_index[2]"));
  EXPECT_TRUE(holds(out, unwritten({3, 2}).values));
}

}  // namespace
}  // namespace strew::c_test
