#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "strew/names.hpp"
#include "strew/strew.hpp"
#include "support/scale.hpp"

// What the CPU back end does only for tensors beyond its caches, here made small.

namespace strew {
namespace {

constexpr Tuning kSmallCache{.eager_threads = true, .cache_bytes = 4096};

using Ids = std::vector<std::int64_t>;

Ids random_ids(std::int64_t count, std::int64_t low, std::int64_t end) {
  std::mt19937 random(1);
  std::uniform_int_distribution<std::int64_t> any(low, end - 1);
  Ids ids(count);
  for (std::int64_t& id : ids) id = any(random);
  return ids;
}

// From 0 up to 120. The tests are not optimised, and <random> would take most of their time.
template <class T>
std::vector<T> random_values(std::int64_t count) {
  auto state = static_cast<std::uint64_t>(count);
  std::vector<T> values(count);
  for (T *value = values.data(), *end = value + count; value != end; ++value) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    *value = static_cast<T>(static_cast<double>(state >> 11U) * 0x1p-53 * 120);
  }
  return values;
}

// Scatters rows in place on every instruction set, expects the reference's result and untouched
// surroundings, and returns what the last call did. `skew` elements precede the tensor.
template <class T>
Explanation check_rows(const Dims& shape, const View& ids, Op op, Options options,
                       std::int64_t skew = 0) {
  constexpr std::int64_t kLine = 64;
  const std::vector<T> updates = random_values<T>(ids.shape[0] * shape[1]);
  const std::vector<T> before = random_values<T>(shape[0] * shape[1] + 2 * kLine);
  std::vector<T> memory = before;
  const auto to_line = -reinterpret_cast<std::uintptr_t>(memory.data()) % kLine / sizeof(T);
  const MutableView x(memory.data() + to_line + skew, shape);
  const auto run = [&](const Options& chosen) {
    std::ranges::copy(before, memory.begin());
    Call call({.row = &find_operator("scatter"),
               .out = x,
               .x = x,
               .indices = ids,
               .updates = {updates.data(), {ids.shape[0], shape[1]}},
               .op = op,
               .options = chosen});
    call.run();
    return call.explain();
  };
  run({.negative = options.negative, .bounds = options.bounds, .backend = Backend::reference});
  const std::vector<T> expected = memory;
  Explanation explanation;
  for (const Isa isa : available_isas()) {
    options.tuning.isa = isa;
    explanation = run(options);
    EXPECT_TRUE(memory == expected) << name_of(isa) << ' ' << name_of(op) << ", width " << shape[1];
  }
  return explanation;
}

TEST(MemoryPaths, CopiesRowsOfAnyLengthAndAlignment) {
  for (const std::int64_t width : {2, 3, 7, 17, 33, 63, 64, 65, 127, 256, 4096, 4097, 4159}) {
    const std::int64_t rows =
        testing::test_scale() < 1 ? std::min<std::int64_t>(600, 24'000 / width) : 600;
    Ids ids(rows);
    std::iota(ids.rbegin(), ids.rend(), 0);
    for (const std::int64_t skew : {0, 1, 63}) {
      for (const Tuning& tuning : {Tuning{}, kSmallCache})
        check_rows<std::uint8_t>({rows, width}, ids, Op::set, {.threads = 2, .tuning = tuning},
                                 skew);
    }
  }
}

TEST(MemoryPaths, RowsThatFollowEachOtherShareLinesPastTheCache) {
  Ids ids(1000);
  std::iota(ids.begin(), ids.end(), 0);
  // These look consecutive by their ends alone.
  std::reverse(ids.begin() + 10, ids.begin() + 20);
  for (const std::int64_t width : {48, 64, 80, 112, 256}) {
    for (const std::int64_t skew : {0, 8, 16, 48})
      check_rows<std::uint8_t>({1000, width}, ids, Op::set, {.threads = 2, .tuning = kSmallCache},
                               skew);
  }
}

TEST(MemoryPaths, SmallValuesTravelWithTheirKeys) {
  const Ids ids = random_ids(9000, -20'000, 20'000);
  Options options{.threads = 3, .tuning = kSmallCache};
  options.tuning.strategy = Strategy::partition;
  for (const Op op : {Op::set, Op::add, Op::mean}) {
    check_rows<std::int8_t>({20'000, 1}, ids, op, options);
    check_rows<std::int16_t>({20'000, 1}, ids, op, options);
    check_rows<float>({20'000, 1}, ids, op, options);
  }
}

TEST(MemoryPaths, StreamsTakeRunsAndOddIndices) {
  Ids ids = random_ids(3000, -60, 60);
  std::sort(ids.begin() + 1000, ids.end());
  ids[1500] = INT64_MIN;
  ids[2500] = INT64_MAX;
  for (const Negative negative : {Negative::from_end, Negative::drop, Negative::out_of_range}) {
    for (const Bounds bounds : {Bounds::drop, Bounds::clamp, Bounds::periodic}) {
      for (const std::int64_t width : {1, 2, 3, 4, 5, 8, 15, 47}) {
        const Options options{.negative = negative,
                              .bounds = bounds,
                              .threads = 1,
                              .tuning = {.strategy = Strategy::split}};
        EXPECT_EQ(check_rows<float>({50, width}, ids, Op::add, options).kernel, "stream");
        EXPECT_EQ(check_rows<double>({50, width}, ids, Op::max, options).kernel, "stream");
      }
    }
  }
}

TEST(MemoryPaths, AScanPassesOverStretchesThatOthersOwn) {
  Ids ids = random_ids(20'000, 0, 5000);
  for (auto first = ids.begin(); first != ids.end(); first += 4000) std::sort(first, first + 4000);
  ids[300] = ids[3700] = -1;
  ids[4300] = INT64_MIN;
  ids[7700] = INT64_MAX;
  ids[8300] = 5000;
  for (const Op op : {Op::add, Op::mean}) {
    Options options{.bounds = Bounds::clamp, .threads = 3, .tuning = kSmallCache};
    options.tuning.strategy = Strategy::scan;
    EXPECT_EQ(check_rows<float>({5000, 1}, ids, op, options).threads, 3);
  }
}

TEST(MemoryPaths, TheDistributionOfTheIndicesPicksTheStrategy) {
  const Options options{.threads = 2, .tuning = {.cache_bytes = 256 << 10}};
  const auto strategy = [&](const Ids& ids) {
    return check_rows<float>({20'000, 32}, ids, Op::add, options).strategy;
  };
  Ids ids = random_ids(100'000, 0, 20'000);
  EXPECT_EQ(strategy(ids), "sort");
  std::ranges::sort(ids);
  EXPECT_EQ(strategy(ids), "scan");
  EXPECT_EQ(strategy(Ids(ids.size(), 7)), "split");
}

TEST(MemoryPaths, SingleElementsStreamUnlessTheTargetIsCold) {
  const Options options{.threads = 1, .tuning = {.cache_bytes = 256 << 10}};
  const auto kernel = [&](const Ids& ids) {
    return check_rows<float>({1 << 20, 1}, ids, Op::add, options).kernel;
  };
  Ids ids = random_ids(40'000, 0, 1 << 20);
  EXPECT_EQ(kernel(ids), "apply");
  std::ranges::sort(ids);
  EXPECT_EQ(kernel(ids), "stream");
}

TEST(MemoryPaths, RowsThatNoUpdateReachesAreCopiedToo) {
  const Dims shape{3000, 16};
  const Ids ids = random_ids(500, 1000, 1400);
  const Plan plan(ids, shape[0]);
  const std::vector<float> values = random_values<float>(shape[0] * shape[1]);
  const float zero = 0;
  const View updates(values.data(), {std::ssize(ids), shape[1]});
  for (const View& x : {View(values.data(), shape), View(&zero, DType::float32, shape, {0, 0}),
                        View(values.data(), DType::float32, shape, {0, 0})}) {
    const auto sum = [&](const View& index, const Options& options) {
      std::vector<float> out(values.size(), -1);
      scatter({out.data(), shape}, x, index, updates, Op::add, 0, options);
      return out;
    };
    const std::vector<float> expected = sum(ids, {.backend = Backend::reference});
    for (const Strategy strategy : {Strategy::partition, Strategy::sort, Strategy::planned}) {
      Options options{.threads = 3, .tuning = kSmallCache};
      options.tuning.strategy = strategy;
      EXPECT_TRUE(sum(plan, options) == expected) << name_of(strategy);
    }
  }
}

// Such a window has as many bytes as a row of `x`, but is not one.
TEST(MemoryPaths, AWindowAcrossTheRowsSurvivesTheCopy) {
  constexpr std::int64_t kSide = 256;
  const std::vector<float> x(kSide * kSide, 0);
  const std::vector<float> ones(kSide, 1);
  const Ids start{0};
  for (const Strategy strategy : {Strategy::unset, Strategy::partition, Strategy::sort}) {
    std::vector<float> out(x.size(), -1);
    Options options{.threads = 1, .tuning = kSmallCache};
    options.tuning.strategy = strategy;
    scatter_windows({out.data(), {kSide, kSide}}, {x.data(), {kSide, kSide}}, start,
                    {ones.data(), {kSide, 1}}, Op::mean, {{0, 1}, {}, {0}, 0}, options);
    EXPECT_EQ(std::ranges::count(out, 0.5F), kSide) << name_of(strategy);
  }
}

}  // namespace
}  // namespace strew
