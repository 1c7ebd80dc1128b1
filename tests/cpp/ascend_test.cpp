#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "strew/call.hpp"
#include "strew/strew.hpp"

// The C++ spelling. The Python tests go through the original's whole list of cases.

namespace strew::dialects::ascend {
namespace {

using Ids = std::vector<std::int64_t>;
using Ints = std::vector<std::int32_t>;

TEST(Ascend, OverlappingCacheWindowsGiveTheLastWriter) {
  Ints data{1, 2, 3, 4, 5, 6, 7, 8};
  const Ids rows{1, 0, 1, 1};
  const Ints updates{10, 20, 30, 40};
  scatter({data.data(), {2, 4}}, {rows.data(), {2, 2}}, {updates.data(), {2, 2}}, -1);
  EXPECT_EQ(data, (Ints{1, 2, 3, 4, 10, 30, 40, 8}));
}

TEST(Ascend, TheTwoBoundsRulesPartOnATupleThatSpillsIntoAnotherRow) {
  const Ints x{10, 20, 30, 40, 50, 60};
  const Ids tuples{0, 4, 1, -1, 2, 0, 1, 0};
  const Ints updates{1, 2, 3, 4};
  Ints y(6);
  tensor_scatter_sub({y.data(), {2, 3}}, {x.data(), {2, 3}}, {tuples.data(), {4, 2}}, updates);
  EXPECT_EQ(y, (Ints{10, 20, 30, 36, 50, 60}));
  tensor_scatter_sub({y.data(), {2, 3}}, {x.data(), {2, 3}}, {tuples.data(), {4, 2}}, updates,
                     true);
  EXPECT_EQ(y, (Ints{10, 20, 28, 36, 49, 60}));
}

TEST(Ascend, AFlatOffsetNeverCountsFromTheEnd) {
  Ints x{10, 20};
  const Ids tuples(64, -1);
  const Ints updates(64, 1);
  Call({.row = &find_operator("ascend.tensor_scatter_sub"),
        .out = x,
        .x = x,
        .indices = {tuples.data(), {64, 1}},
        .updates = updates,
        .mode = "flat_bounds",
        .options = {.negative = Negative::from_end}})
      .run();
  EXPECT_EQ(x, (Ints{10, 20}));
}

TEST(Ascend, ShapeInferencePassesUnknownsThrough) {
  EXPECT_EQ(infer_tensor_scatter_sub({-1, 3, -1}, {-1, 1}), (Dims{-1, 3, -1}));
  EXPECT_EQ(infer_tensor_scatter_sub({kUnknownRank}, {3, 2}), Dims{kUnknownRank});
  EXPECT_THROW(infer_tensor_scatter_sub({4, 5}, {3, 3}), Error);
  EXPECT_THROW(infer_tensor_scatter_sub({4, 5}, {3, 1}, Dims{-1, 6}), Error);
}

}  // namespace
}  // namespace strew::dialects::ascend
