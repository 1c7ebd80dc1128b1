#include <cmath>

#include "support.hpp"

namespace strew::c_test {
namespace {

class CSegments : public testing::Test {
 protected:
  Floats data{{4}, {5, 7, 2, 7}};
  Indices ids{{4}, {2, 0, 2, 0}};
  strew_options options{.struct_size = sizeof options};
};

TEST_F(CSegments, TheShapeReadsOnlyWhatItNeeds) {
  strew_shape shape{};
  data.c.data = nullptr;
  ASSERT_TRUE(ok(strew_segment_shape(data, ids, STREW_NONE, nullptr, &shape)));
  EXPECT_EQ(Shape(shape.extents, shape.extents + shape.ndim), Shape{3});
  ids.c.data = nullptr;
  ASSERT_TRUE(ok(strew_segment_shape(data, ids, 9, nullptr, &shape)));
  EXPECT_EQ(shape.extents[0], 9);
  EXPECT_TRUE(refused(strew_segment_shape(data, ids, STREW_NONE, nullptr, &shape),
                      STREW_ERROR_VALUE, "null data"));
}

TEST_F(CSegments, AnEmptyOneGetsTheFillValue) {
  const float fill = 0.5;
  options.fill_value = &fill;
  Floats out = unwritten({3});
  ASSERT_TRUE(ok(strew_segment_reduce(out, data, ids, STREW_OP_MEAN, &options)));
  EXPECT_TRUE(holds(out, {7, 0.5, 3.5}));

  ids.values[2] = 3;
  EXPECT_TRUE(refused(strew_segment_reduce(out, data, ids, STREW_OP_ADD, nullptr),
                      STREW_ERROR_INDEX, "is 3"));
  EXPECT_TRUE(refused(strew_segment_reduce(out, data, nullptr, STREW_OP_ADD, nullptr),
                      STREW_ERROR_VALUE, "ids is null"));
  EXPECT_TRUE(holds(out, {7, 0.5, 3.5}));
}

TEST_F(CSegments, SeveralOpsAreAllWrittenOrNone) {
  const float fill = -1;
  Floats variances = unwritten({3});
  Indices counts({3}, {9, 9, 9});
  const strew_segment_result results[] = {{variances, STREW_OP_VAR, &fill},
                                          {counts, STREW_OP_COUNT, nullptr}};
  options.ddof = 1;
  size_t size = 0;
  strew_executor* executor = nullptr;
  ASSERT_TRUE(
      ok(strew_prepare_segment_reduce_many(results, 2, data, ids, &options, &size, &executor)));
  std::vector<std::byte> workspace(size);
  ids.values[3] = 3;
  EXPECT_TRUE(
      refused(strew_execute(workspace.data(), size, executor, nullptr), STREW_ERROR_INDEX, "is 3"));
  EXPECT_TRUE(holds(variances, {-7, -7, -7}) && holds(counts, {9, 9, 9}));
  ids.values[3] = 0;
  EXPECT_TRUE(ok(strew_execute(workspace.data(), size, executor, nullptr)));
  EXPECT_TRUE(holds(variances, {0, -1, 4.5}) && holds(counts, {2, 0, 2}));
  strew_destroy_executor(executor);

  EXPECT_TRUE(refused(strew_segment_reduce_many(nullptr, 2, data, ids, nullptr), STREW_ERROR_VALUE,
                      "results is null"));
  EXPECT_TRUE(refused(strew_segment_reduce_many(results, 0, data, ids, nullptr), STREW_ERROR_VALUE,
                      "no op was given"));
  options.fill_value = &fill;
  EXPECT_TRUE(refused(strew_segment_reduce_many(results, 2, data, ids, &options), STREW_ERROR_VALUE,
                      "give each result its own"));
}

TEST_F(CSegments, OffsetsCutAnyAxis) {
  const Tensor<std::uint8_t> offsets({3}, {0, 1, 4});
  strew_plan* plan = nullptr;
  ASSERT_TRUE(ok(strew_create_plan_from_offsets(offsets, nullptr, &plan)));
  const strew_tensor* rows = strew_plan_index(plan);
  EXPECT_EQ(rows->dtype.bits, 64);
  const Floats matrix({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  Floats out = unwritten({2, 2});
  EXPECT_TRUE(refused(strew_segment_reduce(out, matrix, rows, STREW_OP_FIRST, nullptr),
                      STREW_ERROR_VALUE, "the offsets end at 4, but data has 2 rows"));
  options.segment_axis = -1;
  EXPECT_TRUE(ok(strew_segment_reduce(out, matrix, rows, STREW_OP_FIRST, &options)));
  EXPECT_TRUE(holds(out, {1, 2, 5, 6}));
  strew_destroy_plan(plan);

  EXPECT_TRUE(refused(strew_create_plan_from_offsets(Indices({3}, {0, 2, 1}), nullptr, &plan),
                      STREW_ERROR_INDEX, "offsets[2] is 1"));
  EXPECT_EQ(plan, nullptr);
}

TEST_F(CSegments, NotATimeWinsUnlessItIsSkipped) {
  Indices times({4}, {-3, INT64_MIN, 8, 5});
  Indices out({3}, {9, 9, 9});
  times.c.dtype = out.c.dtype = STREW_TIME64;
  ASSERT_TRUE(ok(strew_segment_reduce(out, times, ids, STREW_OP_MAX, nullptr)));
  EXPECT_TRUE(holds(out, {INT64_MIN, INT64_MIN, 8}));
  options.nan = STREW_NAN_SKIP;
  ASSERT_TRUE(ok(strew_segment_reduce(out, times, ids, STREW_OP_MIN, &options)));
  EXPECT_TRUE(holds(out, {5, INT64_MIN, -3}));
}

TEST_F(CSegments, ArgmaxAndArgminTakeTheFirstOfATie) {
  Indices out({3}, {9, 9, 9});
  ASSERT_TRUE(ok(strew_segment_argmax(out, data, ids, nullptr)));
  EXPECT_TRUE(holds(out, {1, -1, 0}));
  ASSERT_TRUE(ok(strew_segment_argmin(out, data, ids, nullptr)));
  EXPECT_TRUE(holds(out, {1, -1, 2}));
}

TEST_F(CSegments, AnExecutorReadsTheTensorsOnlyWhenItRuns) {
  Indices out({3}, {9, 9, 9});
  size_t size = 0;
  strew_executor* executor = nullptr;
  ids.values[0] = 100;
  ASSERT_TRUE(ok(strew_prepare_segment_argmax(out, data, ids, nullptr, &size, &executor)));
  std::vector<std::byte> workspace(size + 1);
  const auto execute = [&](size_t bytes) {
    return strew_execute(workspace.data() + 1, bytes, executor, nullptr);
  };
  EXPECT_TRUE(refused(execute(size), STREW_ERROR_INDEX, "is 100"));
  ids.values[0] = 2;
  EXPECT_TRUE(refused(execute(size - 1), STREW_ERROR_VALUE, "workspace"));
  EXPECT_TRUE(holds(out, {9, 9, 9}));
  EXPECT_TRUE(ok(execute(size)));
  EXPECT_TRUE(holds(out, {1, -1, 0}));
  data.values[3] = 8;
  EXPECT_TRUE(ok(execute(size)));
  EXPECT_TRUE(holds(out, {3, -1, 0}));
  strew_explanation explanation{.struct_size = sizeof explanation};
  ASSERT_TRUE(ok(strew_explain(executor, &explanation)));
  EXPECT_EQ(explanation.steps, std::ssize(ids.values));
  strew_destroy_executor(executor);
}

TEST_F(CSegments, EachHasTwoPhases) {
  size_t size = 0;
  strew_executor* executor = nullptr;
  const auto finish = [&](strew_status prepared) {
    ASSERT_TRUE(ok(prepared));
    std::vector<std::byte> workspace(size);
    EXPECT_TRUE(ok(strew_execute(workspace.data(), size, executor, nullptr)));
    strew_destroy_executor(executor);
  };
  Floats table = unwritten({3});
  finish(strew_prepare_segment_reduce(table, data, ids, STREW_OP_ADD, nullptr, &size, &executor));
  EXPECT_TRUE(holds(table, {14, 0, 7}));
  Indices positions({3}, {9, 9, 9});
  finish(strew_prepare_segment_argmin(positions, data, ids, nullptr, &size, &executor));
  EXPECT_TRUE(holds(positions, {1, -1, 2}));

  Floats once = unwritten({4});
  Floats out = unwritten({4});
  ASSERT_TRUE(ok(strew_segment_softmax(once, data, ids, 3, nullptr)));
  finish(strew_prepare_segment_softmax(out, data, ids, 3, nullptr, &size, &executor));
  EXPECT_EQ(out.values, once.values);
  ASSERT_TRUE(ok(strew_segment_log_softmax(once, data, ids, 3, nullptr)));
  finish(strew_prepare_segment_log_softmax(out, data, ids, 3, nullptr, &size, &executor));
  EXPECT_EQ(out.values, once.values);
  EXPECT_TRUE(
      refused(strew_prepare_segment_softmax(out, data, ids, STREW_NONE, nullptr, &size, &executor),
              STREW_ERROR_VALUE, "number of segments"));
  EXPECT_EQ(executor, nullptr);

  int64_t count = 0;
  strew_unique_ids* found = nullptr;
  ASSERT_TRUE(ok(strew_find_unique_ids(ids, STREW_NONE, nullptr, &count, &found)));
  Indices unique({2}, {9, 9});
  Floats sums = unwritten({2});
  const strew_status prepared =
      strew_prepare_coalesce(unique, sums, data, found, nullptr, &size, &executor);
  strew_destroy_unique_ids(found);
  finish(prepared);
  EXPECT_TRUE(holds(unique, {0, 2}));
  EXPECT_TRUE(holds(sums, {14, 7}));
}

TEST_F(CSegments, SoftmaxStaysWithinEachSegment) {
  data.values[2] = -INFINITY;
  Floats out = unwritten({4});
  ASSERT_TRUE(ok(strew_segment_softmax(out, data, ids, STREW_NONE, nullptr)));
  EXPECT_TRUE(holds(out, {1, 0.5, 0, 0.5}));

  options.bounds = STREW_BOUNDS_DROP;
  ASSERT_TRUE(ok(strew_segment_log_softmax(out, data, ids, 2, &options)));
  EXPECT_TRUE(holds(out, {-INFINITY, -0.69314718F, -INFINITY, -0.69314718F}));
}

TEST_F(CSegments, CoalesceSortsItsIds) {
  std::int64_t count = 0;
  strew_unique_ids* found = nullptr;
  ASSERT_TRUE(ok(strew_find_unique_ids(ids, STREW_NONE, nullptr, &count, &found)));
  EXPECT_EQ(count, 2);
  Indices unique({2}, {9, 9});
  Floats sums = unwritten({2});
  EXPECT_TRUE(ok(strew_coalesce(unique, sums, data, found, nullptr)));
  strew_destroy_unique_ids(found);
  EXPECT_TRUE(holds(unique, {0, 2}));
  EXPECT_TRUE(holds(sums, {14, 7}));

  EXPECT_TRUE(
      refused(strew_find_unique_ids(ids, 2, nullptr, &count, &found), STREW_ERROR_INDEX, "is 2"));
  EXPECT_EQ(count, 0);
  EXPECT_TRUE(refused(strew_coalesce(unique, sums, data, found, nullptr), STREW_ERROR_VALUE,
                      "found is null"));
}

TEST(CSegmentReduce, ConvertTheDataToTheTypeOfOut) {
  const Tensor<std::uint8_t> data({2}, {200, 100});
  const Indices ids({2}, {1, 1});
  const Indices out({2}, {9, 9});
  const std::int64_t fill = -1;
  const strew_options options{.struct_size = sizeof options, .fill_value = &fill};
  Prepared prepared;
  ASSERT_TRUE(ok(strew_prepare_segment_reduce(out, data, ids, STREW_OP_ADD, &options,
                                              &prepared.size, &prepared.executor)));
  ASSERT_TRUE(ok(prepared.execute()));
  EXPECT_TRUE(holds(out, {-1, 300}));
  EXPECT_TRUE(refused(strew_segment_reduce(out, Floats({2}, {1, 2}), ids, STREW_OP_ADD, nullptr),
                      STREW_ERROR_TYPE, "float32, which is not converted to a result of int64"));
}

TEST(CSegmentReduce, RefuseAnOutThatWouldWrapTheData) {
  const Indices data({2}, {300, -1});
  const Indices ids({2}, {0, 0});
  const Tensor<std::uint8_t> out({1}, {9});
  EXPECT_TRUE(
      refused(strew_segment_reduce(out, data, ids, STREW_OP_MAX, nullptr), STREW_ERROR_TYPE,
              "segment_reduce: the result has dtype uint8, in which not all values of int64"));
  EXPECT_TRUE(holds(out, {9}));
  ASSERT_TRUE(ok(strew_segment_reduce(out, data, ids, STREW_OP_ADD, nullptr)));
  EXPECT_TRUE(holds(out, {299 % 256}));
}

}  // namespace
}  // namespace strew::c_test
