#include "runtime/recent_programs.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "strew/strew.hpp"
#include "support/random_case.hpp"

namespace strew::testing {
namespace {

using Ids = std::vector<std::int64_t>;
using Floats = std::vector<float>;

// Null if the thread does not keep it.
const Program* run_recent(const Request& request, std::optional<std::string>* refusal = nullptr) {
  std::unique_ptr<Program> made;
  Program& program = recent_program({&request, 1}, made);
  try {
    program.run();
  } catch (const Error& error) {
    if (refusal == nullptr) throw;
    *refusal = error.what();
  }
  return made ? nullptr : &program;
}

Request scatter_in_place(const MutableView& x, const View& ids, const View& updates, Op op,
                         const Options& options = {}) {
  return {.row = &find_operator("scatter"),
          .out = x,
          .x = x,
          .indices = ids,
          .updates = updates,
          .op = op,
          .options = options};
}

Case native_case(std::uint64_t seed) {
  Case test = random_case(seed, 60);
  test.request.row = &find_operator(test.request.row->name);
  if (seed % 2 == 0) test.request.options.fill_value.reset();
  return test;
}

TEST(RecentPrograms, OneThatIsRunAgainWorksOnItsOwnTensors) {
  int reused = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Case expected = native_case(seed);
    Case first = native_case(seed);
    Case second = native_case(seed);
    expected.request.options.backend = Backend::reference;
    const auto refusal = run_or_refusal(expected.request);
    std::optional<std::string> refusals[2];
    const Program* program = run_recent(first.request, &refusals[0]);
    reused += run_recent(second.request, &refusals[1]) == program && program != nullptr ? 1 : 0;
    ASSERT_EQ(refusals[0], refusal) << describe(first);
    ASSERT_EQ(refusals[1], refusal) << describe(second);
    ASSERT_EQ(difference(expected, first), std::nullopt) << describe(first);
    ASSERT_EQ(difference(expected, second), std::nullopt) << describe(second);
  }
  EXPECT_GT(reused, 300);
}

TEST(RecentPrograms, SeveralShapesMayTakeTurns) {
  Floats x(20);
  const Ids ids{0};
  const Floats updates{1};
  const auto run = [&](std::int64_t length) {
    return run_recent(scatter_in_place(MutableView(x.data(), {length}), ids, updates, Op::add));
  };
  std::vector<const Program*> programs;
  for (int length = 1; length <= 8; ++length) programs.push_back(run(length));
  for (int length = 1; length <= 8; ++length) EXPECT_EQ(run(length), programs[length - 1]);
  EXPECT_NE(programs[0], nullptr);
  EXPECT_EQ(x[0], 16);
}

TEST(RecentPrograms, AChangeOfOpOptionOrLayoutIsFollowed) {
  Floats x{10, 20, 30};
  const Ids ids{1, 5};
  const Floats updates{1, 2};
  run_recent(scatter_in_place(x, ids, updates, Op::add, {.bounds = Bounds::drop}));
  run_recent(scatter_in_place(x, ids, updates, Op::add, {.bounds = Bounds::clamp}));
  EXPECT_EQ(x, (Floats{10, 22, 32}));
  run_recent(scatter_in_place(x, ids, updates, Op::mul, {.bounds = Bounds::clamp}));
  EXPECT_EQ(x, (Floats{10, 22, 64}));
  const View reversed(&updates[1], DType::float32, {2}, {-4});
  run_recent(scatter_in_place(x, ids, reversed, Op::mul, {.bounds = Bounds::clamp}));
  EXPECT_EQ(x, (Floats{10, 44, 64}));
}

TEST(RecentPrograms, ALowerThreadCountIsHeeded) {
  Floats x(1 << 20);
  const Ids ids(1 << 12);
  const Floats update{1};
  const Request request =
      scatter_in_place(MutableView(x.data(), {1 << 10, 1 << 10}), ids, update, Op::add);
  const int before = get_num_threads();
  set_num_threads(2);
  const Program* threaded = run_recent(request);
  EXPECT_EQ(run_recent(request), threaded);
  set_num_threads(1);
  EXPECT_NE(run_recent(request), threaded);
  set_num_threads(before);
}

TEST(RecentPrograms, AnOverlappingInputIsStillReadAsItWas) {
  Floats x{1, 2, 3};
  const Ids ids{1, 2};
  const Floats apart{0, 0};
  run_recent(scatter_in_place(x, ids, apart, Op::add));
  run_recent(scatter_in_place(x, ids, View(x.data(), {2}), Op::add));
  EXPECT_EQ(x, (Floats{1, 3, 5}));
}

}  // namespace
}  // namespace strew::testing
