#include "strew/plan.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "strew/gather_scatter.hpp"
#include "strew/strew.hpp"

namespace strew {
namespace {

using Ids = std::vector<std::int64_t>;
using Floats = std::vector<float>;

TEST(Plan, KeepsItsOwnIndexAndItsPolicies) {
  Ids ids{2, -1, 0, 2};
  const Plan plan(ids, 3, {.negative = Negative::drop});
  ids.assign(4, 1);
  Floats x{10, 20, 30};
  const Floats updates{1, 2, 3, 4};
  scatter(x, x, plan, updates, Op::add);
  EXPECT_EQ(x, (Floats{13, 20, 35}));

  Floats read(4, 7);
  gather(read, x, plan);
  EXPECT_EQ(read, (Floats{35, 0, 13, 35}));

  EXPECT_EQ(segment_shape(updates, Plan(ids, 5)), Dims{5});
  segment_reduce(x, updates, plan, Op::max);
  EXPECT_EQ(x, (Floats{3, 0, 4}));
}

TEST(Plan, OfEitherEndOfTheEdgesKeepsTheOtherAlive) {
  const Ids from{0, 1, 2};
  const Ids to{1, 1, 0};
  const Plan targets = Plan::for_edges(from, to, 3, 2).targets;
  const Plan sources = targets.partner().value_or(targets);
  EXPECT_EQ(sources.size(), Dims{3});
  EXPECT_EQ(sources.partner().value_or(sources).index().data, targets.index().data);
  EXPECT_FALSE(Plan(to, 2).partner());

  Floats x{1, 10, 100};
  Floats there(2);
  gather_scatter(there, x, sources, targets, Op::add);
  EXPECT_EQ(there, (Floats{100, 11}));
  gather_scatter(x, there, targets, sources, Op::add);
  EXPECT_EQ(x, (Floats{11, 11, 100}));

  EXPECT_THROW(Plan::for_edges(from, View(to.data(), {2}), 3, 2), Error);
  EXPECT_THROW(Plan::for_edges(from, to, 3, 1), Error);
}

TEST(Plan, RefusesABadIndexWhenItIsMade) {
  const Ids ids{0, 3};
  EXPECT_THROW(Plan(ids, 3), Error);
  EXPECT_THROW(Plan::for_nd(View(ids.data(), {1, 2}), {4}), Error);
  EXPECT_THROW(Plan(ids, -1), Error);
}

TEST(Plan, RefusesACallThatItDoesNotFit) {
  const Ids ids{0, 2};
  const Plan plan(ids, 3);
  const Floats updates{1, 2};
  Floats shorter{10, 20};
  EXPECT_THROW(scatter(shorter, shorter, plan, updates, Op::add), Error);
  Floats x{10, 20, 30};
  EXPECT_THROW(scatter(x, x, plan, updates, Op::add, 0, {.bounds = Bounds::drop}), Error);
  Floats square(9);
  const MutableView matrix(square.data(), {3, 3});
  EXPECT_THROW(scatter_nd(matrix, matrix, plan, View(updates.data(), {}), Op::add), Error);
  EXPECT_EQ(x, (Floats{10, 20, 30}));
}

TEST(Plan, StillChecksAWindowLongerThanItKnew) {
  const Ids starts{2};
  const Plan plan(starts, 3);
  Floats cache{10, 20, 30};
  const Floats updates{1, 2};
  EXPECT_THROW(update_cache({cache.data(), {1, 3}}, plan, {updates.data(), {1, 2}}, 1), Error);
  EXPECT_EQ(cache, (Floats{10, 20, 30}));
}

TEST(GatherScatter, RoundsEachMessageBeforeItIsAdded) {
  // (1 + 2^-12)^2 rounds to 1 + 2^-11; fused with the sum, 2^-24 would be left.
  const Floats x{1 + 0x1p-12F, 1 + 0x1p-12F, -1 - 0x1p-11F, -1 - 0x1p-11F};
  const Ids sources{1, 0, 0};
  const Ids targets{2, 2, 0};
  const Floats weights{1, 1 + 0x1p-12F, 2};
  Floats out(6, 7);
  gather_scatter({out.data(), {3, 2}}, {x.data(), {2, 2}}, sources, targets, Op::add,
                 View(weights));
  EXPECT_EQ(out, (Floats{2 + 0x1p-11F, 2 + 0x1p-11F, 0, 0, 0, 0}));
}

TEST(GatherScatter, AMeanCountsOnlyTheEdgesThatLand) {
  const Floats x{3, 5};
  const Ids sources{0, 1, -1};
  const Ids targets{0, 0, 0};
  Floats out{7};
  gather_scatter(out, x, sources, targets, Op::mean, std::nullopt, {.negative = Negative::drop});
  EXPECT_EQ(out, Floats{4});
  gather_scatter(out, x, sources, targets, Op::mean, std::nullopt,
                 {.negative = Negative::drop, .include_zeros = true});
  EXPECT_EQ(out, Floats{8.0F / 3});
}

TEST(GatherScatter, ABadSourceLeavesTheOutputAsItWas) {
  const Floats x{1, 2};
  const Ids sources{0, 2};
  const Ids targets{0, 1};
  Floats out{7, 8};
  EXPECT_THROW(gather_scatter(out, x, sources, targets, Op::add), Error);
  EXPECT_EQ(out, (Floats{7, 8}));
}

}  // namespace
}  // namespace strew
