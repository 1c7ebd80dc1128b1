#include "support.hpp"

// `strew_gather_dot`, and weights with more axes than one.

namespace strew::c_test {
namespace {

struct CEdges : testing::Test {
  Floats a{{2, 2}, {1, 2, 10, 20}};
  Floats b{{3, 2}, {1, 0, 0, 1, 3, 4}};
  Indices sources{{3}, {0, 1, 1}};
  Indices targets{{3}, {2, 2, 0}};
  Floats scores = unwritten({3});
  Floats out = unwritten({3, 2});
};

TEST_F(CEdges, ADotScoresEachEdge) {
  ASSERT_TRUE(ok(strew_gather_dot(scores, a, sources, b, targets, nullptr)));
  EXPECT_TRUE(holds(scores, {11, 110, 10}));
  const strew_options options{.struct_size = sizeof options, .bounds = STREW_BOUNDS_DROP};
  targets.values[1] = 3;
  ASSERT_TRUE(ok(strew_gather_dot(scores, a, sources, b, targets, &options)));
  EXPECT_TRUE(holds(scores, {11, 0, 10}));
}

TEST_F(CEdges, ADotRunsInTwoPhasesOnWhatTheTensorsThenHold) {
  const strew_request request{.struct_size = sizeof request,
                              .name = "gather_dot",
                              .out = scores,
                              .x = a,
                              .indices = targets,
                              .source_index = sources,
                              .weights = b};
  strew_shape shape;
  ASSERT_TRUE(ok(strew_result_shape(&request, &shape)));
  EXPECT_EQ(Shape(shape.extents, shape.extents + shape.ndim), scores.shape);
  const Prepared call(request);
  b.values[0] = 2;
  sources.values[1] = 0;
  ASSERT_TRUE(ok(call.execute()));
  EXPECT_TRUE(holds(scores, {11, 11, 20}));
}

TEST_F(CEdges, ARefusedDotNamesTheCauseAndWritesNothing) {
  for (const strew_backend backend : {0, int{STREW_BACKEND_REFERENCE}}) {
    const strew_options options{.struct_size = sizeof options, .backend = backend};
    const auto run = [&](const strew_tensor* from, const strew_tensor* rows, const Indices& to) {
      return strew_gather_dot(scores, a, from, rows, to, &options);
    };
    const Indices bad({3}, {0, 1, 3});
    EXPECT_TRUE(refused(run(nullptr, b, targets), STREW_ERROR_VALUE, "a_index is null"));
    EXPECT_TRUE(refused(run(sources, nullptr, targets), STREW_ERROR_VALUE, "b is missing"));
    EXPECT_TRUE(refused(run(sources, unwritten({3, 3}), targets), STREW_ERROR_VALUE, "and b"));
    EXPECT_TRUE(refused(run(sources, Indices({1, 2}, {1, 2}), targets), STREW_ERROR_TYPE, "and b"));
    EXPECT_TRUE(refused(run(bad, b, targets), STREW_ERROR_INDEX, "a_index[2] is 3"));
    EXPECT_TRUE(refused(run(sources, b, bad), STREW_ERROR_INDEX, "b_index[2] is 3"));
  }
  EXPECT_TRUE(refused(strew_gather_dot(out, a, sources, b, targets, {}), STREW_ERROR_VALUE, "out"));
  EXPECT_TRUE(holds(scores, unwritten({3}).values));
}

TEST_F(CEdges, EachFeatureMayHaveItsWeight) {
  ASSERT_TRUE(ok(strew_gather_scatter(out, a, sources, targets, STREW_OP_ADD, b, nullptr)));
  EXPECT_TRUE(holds(out, {30, 80, 0, 0, 1, 20}));
  EXPECT_TRUE(refused(strew_gather_scatter(out, a, sources, targets, STREW_OP_ADD, a, nullptr),
                      STREW_ERROR_VALUE, "weights has shape"));
}

TEST_F(CEdges, SuchWeightsJoinNoOtherRequestInEitherOrder) {
  const strew_request weighted{.struct_size = sizeof weighted,
                               .name = "gather_scatter",
                               .out = out,
                               .x = a,
                               .indices = targets,
                               .op = STREW_OP_ADD,
                               .source_index = sources,
                               .weights = b};
  const strew_request other{.struct_size = sizeof other,
                            .name = "gather",
                            .out = scores,
                            .x = scores,
                            .indices = targets};
  const strew_request* const requests[] = {&weighted, &other, &weighted};
  for (const int first : {0, 1}) {
    Prepared call;
    EXPECT_TRUE(refused(strew_prepare_all(requests + first, 2, &call.size, &call.executor),
                        STREW_ERROR_VALUE, "joined with other requests"));
  }
}

}  // namespace
}  // namespace strew::c_test
