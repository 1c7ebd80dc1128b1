#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "runtime/signature.hpp"
#include "strew/strew.hpp"
#include "support/process.hpp"
#include "support/random_case.hpp"

// A call may take over the planning of the one before it.

namespace strew::testing {
namespace {

using Ids = std::vector<std::int64_t>;
using Floats = std::vector<float>;

TEST(RepeatedCall, WorksOnItsOwnTensors) {
  int taken_over = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Case expected = random_case(seed, 60);
    Case first = random_case(seed, 60);
    Case second = random_case(seed, 60);
    second.request.row = first.request.row;
    if (!Signature::can_describe(first.request) || !Signature(first.request).fits(second.request))
      continue;
    ++taken_over;
    expected.request.options.backend = Backend::reference;
    const auto refusal = run_or_refusal(expected.request);
    ASSERT_EQ(run_or_refusal(first.request), refusal) << describe(first);
    ASSERT_EQ(run_or_refusal(second.request), refusal) << describe(second);
    ASSERT_EQ(difference(expected, first), std::nullopt) << describe(first);
    ASSERT_EQ(difference(expected, second), std::nullopt) << describe(second);
  }
  EXPECT_GT(taken_over, 50);
}

TEST(RepeatedCall, FollowsAChangeOfOpOptionOrLayout) {
  Floats x{10, 20, 30};
  const Ids ids{1, 5};
  const Floats updates{1, 2};
  scatter(x, x, ids, updates, Op::add, 0, {.bounds = Bounds::drop});
  scatter(x, x, ids, updates, Op::add, 0, {.bounds = Bounds::clamp});
  EXPECT_EQ(x, (Floats{10, 22, 32}));
  scatter(x, x, ids, updates, Op::mul, 0, {.bounds = Bounds::clamp});
  EXPECT_EQ(x, (Floats{10, 22, 64}));
  const View reversed(&updates[1], DType::float32, {2}, {-4});
  scatter(x, x, ids, reversed, Op::mul, 0, {.bounds = Bounds::clamp});
  EXPECT_EQ(x, (Floats{10, 44, 64}));
}

TEST(RepeatedCall, StillReadsAnOverlappingInputAsItWas) {
  Floats x{1, 2, 3};
  const Ids ids{1, 2};
  const Floats apart{0, 0};
  scatter(x, x, ids, apart, Op::add);
  scatter(x, x, ids, View(x.data(), {2}), Op::add);
  EXPECT_EQ(x, (Floats{1, 3, 5}));
}

TEST(RepeatedCall, FollowsARowThatHasChanged) {
  Floats x{1, 2};
  const Ids ids{2};
  const Floats updates{10};
  Operator row = find_operator("scatter");
  for (const Bounds bounds : {Bounds::clamp, Bounds::periodic}) {
    row.bounds = bounds;
    Call({.row = &row, .out = x, .x = x, .indices = ids, .updates = updates, .op = Op::add}).run();
  }
  EXPECT_EQ(x, (Floats{11, 12}));
}

TEST(RepeatedCall, StartsItsThreadsAnewAfterAFork) {
  Floats x(8);
  const Ids ids{1, 5};
  const Floats updates{1, 2};
  const Request request{
      .row = &find_operator("scatter"),
      .out = x,
      .x = x,
      .indices = ids,
      .updates = updates,
      .op = Op::add,
      .options = {.threads = 3, .tuning = {.strategy = Strategy::scan, .eager_threads = true}}};
  Call(request).run();
  EXPECT_TRUE(test_process::holds_in_child([&] {
    const auto before = test_process::thread_count();
    const Call planned(request);
    return test_process::thread_count() >= before + 2;
  }));
}

}  // namespace
}  // namespace strew::testing
