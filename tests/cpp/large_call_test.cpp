#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <vector>

#include "strew/strew.hpp"

// Calls large enough for the planner to choose threads and strategies of its own accord.

namespace strew {
namespace {

constexpr Strategy kStrategies[] = {Strategy::unset,     Strategy::split, Strategy::scan,
                                    Strategy::partition, Strategy::sort,  Strategy::last_writer};

struct Rows {
  Rows(std::int64_t size, std::int64_t count, std::int64_t columns, float scale = 1)
      : width(columns), x(size * columns), ids(count), updates(count * columns) {
    std::mt19937 random(1);
    // Unoptimised, uniform_real_distribution would take most of these tests' time.
    const auto value = [&] { return (static_cast<float>(random()) * 0x1p-31F - 1) * scale; };
    for (float& element : x) element = value();
    for (float& element : updates) element = value();
    for (std::int64_t& id : ids) id = static_cast<std::int64_t>(random()) % size;
  }

  [[nodiscard]] std::vector<float> serial_sum() const {
    std::vector<float> sum = x;
    for (std::int64_t i = 0; i < std::ssize(updates); ++i)
      sum[ids[i / width] * width + i % width] += updates[i];
    return sum;
  }

  [[nodiscard]] Request into(std::vector<float>& out, const std::vector<float>& from, Op op,
                             const Options& options) const {
    const Dims shape{std::ssize(x) / width, width};
    return {.row = &find_operator("scatter"),
            .out = {out.data(), shape},
            .x = {from.data(), shape},
            .indices = ids,
            .updates = {updates.data(), {std::ssize(ids), width}},
            .op = op,
            .options = options};
  }

  [[nodiscard]] std::vector<float> sum(const Options& options) const {
    std::vector<float> out(x.size());
    Call(into(out, x, Op::add, options)).run();
    return out;
  }

  std::int64_t width;
  std::vector<float> x;
  std::vector<std::int64_t> ids;
  std::vector<float> updates;
};

TEST(LargeCall, GivesTheSerialBitsAtAnyThreadCount) {
  for (const Rows& rows :
       {Rows(100, 300'000, 1), Rows(1'000'000, 300'000, 1), Rows(20'000, 50'000, 33)}) {
    const std::vector<float> expected = rows.serial_sum();
    for (const int threads : {1, 2, 3, 8, 64}) EXPECT_EQ(rows.sum({.threads = threads}), expected);
  }
}

TEST(LargeCall, IndexWorkDoesNotGrowWithTheThreads) {
  for (const Rows& rows : {Rows(2'000'000, 1'000'000, 1), Rows(50'000, 200'000, 32)}) {
    for (const int threads : {2, 16, 64}) {
      Counters counters;
      std::vector<float> out = rows.x;
      Call call(rows.into(
          out, out, Op::add,
          {.threads = threads, .tuning = {.eager_threads = true, .counters = &counters}}));
      call.run();
      EXPECT_EQ(call.explain().threads, threads);
      EXPECT_EQ(counters.elements, std::ssize(rows.updates));
      EXPECT_LE(counters.steps_resolved + counters.steps_partitioned, 5 * std::ssize(rows.ids))
          << threads;
      EXPECT_LE(call.workspace_size(), 16 * rows.ids.size() + (std::size_t{8} << 10) * threads);
    }
  }
}

TEST(LargeCall, ALateBadIndexLeavesTheOutputAsItWas) {
  for (Rows rows : {Rows(50, 100'000, 1), Rows(40'000, 100'000, 1), Rows(3000, 20'000, 16)}) {
    rows.ids[rows.ids.size() - 3] = 1'000'000;
    for (const Strategy strategy : kStrategies) {
      for (const Op op : {Op::set, Op::add, Op::mean}) {
        for (const std::size_t limit : {kDefaultScratchLimit, std::size_t{100'000}}) {
          const Options options{
              .threads = 3, .scratch_limit = limit, .tuning = {.strategy = strategy}};
          const std::vector<float> before(rows.x.size(), 7);
          std::vector<float> out = before;
          EXPECT_THROW(Call(rows.into(out, out, op, options)).run(), Error);
          EXPECT_THROW(Call(rows.into(out, rows.x, op, options)).run(), Error);
          ASSERT_EQ(out, before) << name_of(strategy) << ' ' << name_of(op);
        }
      }
    }
  }
}

TEST(LargeCall, ASmallUpdateOfAHugeTensorNeedsLittleScratch) {
  float element = 0;  // never touched: preparing a call reads no data
  const MutableView huge(&element, {std::int64_t{1} << 40});
  const Rows few(1, 1000, 1);
  for (const Op op : {Op::set, Op::add, Op::mean}) {
    const Call call({.row = &find_operator("scatter"),
                     .out = huge,
                     .x = huge,
                     .indices = few.ids,
                     .updates = few.updates,
                     .op = op});
    EXPECT_LT(call.workspace_size(), 64U << 10);
  }
}

TEST(LargeCall, LittleScratchCostsNothingForTheUntouchedPartOfATensor) {
  const Rows few(2'000'000, 20, 1);
  std::vector<float> out = few.x;
  Counters counters;
  Call(few.into(out, out, Op::mean, {.scratch_limit = 0, .tuning = {.counters = &counters}})).run();
  EXPECT_NE(out, few.x);
  EXPECT_LE(counters.steps_resolved, 30 * std::ssize(few.ids));
}

}  // namespace
}  // namespace strew
