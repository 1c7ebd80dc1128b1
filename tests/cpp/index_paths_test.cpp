#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "strew/strew.hpp"
#include "support/random_case.hpp"
#include "support/scale.hpp"

// The CPU's paths for index tuples, narrow rows, short or shared indices, and running values past
// the scratch limit, each against the reference loop.

namespace strew::testing {
namespace {

constexpr Tuning kSmallCache{.eager_threads = true, .cache_bytes = 2048};

std::int64_t count_of(const Dims& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

// Below 100, and floats with fractions whose sums depend on their order.
template <class T>
std::vector<T> seeded_values(std::int64_t count) {
  auto state = static_cast<std::uint64_t>(count);
  std::vector<T> values(count);
  for (T *value = values.data(), *end = value + count; value != end; ++value) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    *value = static_cast<T>(static_cast<double>(state >> 11U) * 0x1p-53 * 100);
  }
  return values;
}

// What the indices hold besides starts in range, and the rules that they are read under.
struct Oddity {
  int one_in;
  bool leaves_range;
  Negative negative;
  Bounds bounds;
};

constexpr Oddity kOddities[] = {
    {0, false, Negative::from_end, Bounds::error},   {3, false, Negative::from_end, Bounds::error},
    {700, false, Negative::drop, Bounds::error},     {5, true, Negative::from_end, Bounds::drop},
    {900, true, Negative::drop, Bounds::drop},       {300, true, Negative::from_end, Bounds::clamp},
    {1500, true, Negative::from_end, Bounds::error},
};

// Index i addresses an axis of `extents[i % extents.size()]`.
template <class Index>
std::vector<Index> seeded_indices(std::int64_t count, const Dims& extents, const Oddity& oddity) {
  std::minstd_rand random(static_cast<unsigned>(count));
  std::vector<Index> indices(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto extent = static_cast<Index>(extents[static_cast<int>(i % extents.size())]);
    indices[i] = static_cast<Index>(random() % extent);
    if (oddity.one_in == 0 || random() % oddity.one_in != 0) continue;
    // The last has the low half of an int64 in range.
    const Index odd[] = {static_cast<Index>(indices[i] - extent), extent,
                         static_cast<Index>(-extent - 1), std::numeric_limits<Index>::min(),
                         static_cast<Index>(std::numeric_limits<Index>::max() / 2 + 1)};
    indices[i] = odd[oddity.leaves_range ? random() % std::size(odd) : 0];
  }
  return indices;
}

// Runs a request that writes `out` on every instruction set, and expects the reference's result or
// refusal. Returns the plan of the last run, unless that was refused.
template <class T>
Explanation expect_reference(Request request, std::vector<T>& out, const std::string& context) {
  const std::vector<T> before = out;
  const Options options = request.options;
  request.options.backend = Backend::reference;
  const auto refusal = run_or_refusal(request);
  const std::vector<T> expected = out;
  request.options = options;
  for (const Isa isa : available_isas()) {
    std::ranges::copy(before, out.begin());
    request.options.tuning.isa = isa;
    EXPECT_EQ(run_or_refusal(request), refusal) << context;
    EXPECT_TRUE(out == expected) << name_of(isa) << ", " << context;
  }
  return refusal ? Explanation{} : Call(request).explain();
}

struct Shapes {
  Dims x;
  Dims indices;
  Dims values;
  /// The extents that consecutive indices address.
  Dims extents;
  int axis = 0;
};

// Gathers, and scatters in place with each of `ops`, under every oddity. `form` ends the operators'
// names. Returns the kernel of the gather on one thread.
template <class T, class Index>
std::string check_both_ways(const std::string& form, const Shapes& shapes,
                            std::initializer_list<Op> ops) {
  std::string kernel;
  std::vector<T> x = seeded_values<T>(count_of(shapes.x));
  std::vector<T> values = seeded_values<T>(count_of(shapes.values));
  const std::vector<T> first_x = x;
  const std::vector<T> first_values = values;
  for (const Oddity& oddity : kOddities) {
    const auto indices = seeded_indices<Index>(count_of(shapes.indices), shapes.extents, oddity);
    for (const int threads : {1, 3}) {
      if (test_scale() < 1 && (threads == 1) != (oddity.one_in % 2 == 0)) continue;
      Request request{.x = {x.data(), shapes.x}, .indices = {indices.data(), shapes.indices}};
      request.axis = shapes.axis;
      request.options = {.negative = oddity.negative, .bounds = oddity.bounds, .threads = threads};
      if (threads > 1) request.options.tuning = kSmallCache;
      const std::string context =
          concat(form, " x ", shapes.x, ", indices ", shapes.indices, " of ", sizeof(Index),
                 " bytes, 1 in ", oddity.one_in, " odd, ", threads, " threads");
      request.row = &find_operator("gather" + form);
      request.out = {values.data(), shapes.values};
      const Explanation gather = expect_reference(request, values, "gather" + context);
      if (threads == 1 && oddity.one_in == 0) kernel = gather.kernel;
      request.row = &find_operator("scatter" + form);
      request.out = {x.data(), shapes.x};
      request.updates = {first_values.data(), shapes.values};
      for (const Op op : ops) {
        request.op = op;
        expect_reference(request, x, concat(op, " scatter", context));
        std::ranges::copy(first_x, x.begin());
      }
    }
  }
  return kernel;
}

TEST(IndexPaths, TuplesOfEveryDepthGiveTheReferenceBits) {
  for (const Dims& x : {Dims{37, 61}, Dims{7, 19, 13}, Dims{5, 6, 7, 8}, Dims{3, 4, 5, 3, 2}}) {
    const Shapes shapes{x, {2003, x.size()}, {2003}, x};
    EXPECT_EQ((check_both_ways<float, std::int32_t>("_nd", shapes, {Op::add, Op::max})), "stream");
    EXPECT_EQ((check_both_ways<double, std::int64_t>("_nd", shapes, {Op::add, Op::set})), "stream");
    check_both_ways<std::int16_t, std::int64_t>("_nd", shapes, {Op::add, Op::mean});
  }
}

TEST(IndexPaths, TuplesPrefetchATargetInAnyCache) {
  const Dims shape{50, 60};
  std::vector<float> x = seeded_values<float>(count_of(shape));
  const std::vector<float> updates = seeded_values<float>(1500);
  for (const std::int64_t cache_bytes : {1 << 10, 8 << 10, 64 << 10}) {
    for (const Oddity& oddity : {kOddities[0], kOddities[4]}) {
      const auto indices = seeded_indices<std::int64_t>(3000, shape, oddity);
      const Request request{
          .row = &find_operator("scatter_nd"),
          .out = {x.data(), shape},
          .x = {x.data(), shape},
          .indices = {indices.data(), {1500, 2}},
          .updates = updates,
          .op = Op::add,
          .options = {
              .bounds = oddity.bounds, .threads = 1, .tuning = {.cache_bytes = cache_bytes}}};
      EXPECT_EQ(expect_reference(request, x, concat(cache_bytes)).kernel, "stream");
    }
  }
}

TEST(IndexPaths, TuplesMayAddressRows) {
  for (const std::int64_t count : {3, 5, 9, 515}) {
    const Shapes shapes{{9, 11, 3}, {count, 2}, {count, 3}, {9, 11}};
    check_both_ways<float, std::int32_t>("_nd", shapes, {Op::set});
    check_both_ways<float, std::int64_t>("_nd", shapes, {Op::add});
  }
}

TEST(IndexPaths, TuplesMayHaveAnArrayForEachComponent) {
  constexpr std::int64_t kSteps = 1501;
  for (const Dims& shape : {Dims{23, 23}, Dims{11, 11, 11}}) {
    for (const Oddity& oddity : kOddities) {
      const auto check = [&]<class Index>(Index, DType dtype) {
        const auto indices = seeded_indices<Index>(kSteps * shape.size(), shape, oddity);
        std::vector<float> x = seeded_values<float>(count_of(shape));
        const std::vector<float> updates = seeded_values<float>(kSteps);
        constexpr std::int64_t kSize = sizeof(Index);
        const Request request{
            .row = &find_operator("scatter_nd"),
            .out = {x.data(), shape},
            .x = {x.data(), shape},
            .indices = View(indices.data(), dtype, {kSteps, shape.size()}, {kSize, kSteps * kSize}),
            .updates = updates,
            .op = Op::add,
            .options = {.negative = oddity.negative, .bounds = oddity.bounds, .threads = 1}};
        const Explanation plan = expect_reference(request, x, concat(shape, oddity.one_in));
        EXPECT_TRUE(oddity.leaves_range || plan.kernel == "stream");
      };
      check(std::int32_t{}, DType::int32);
      check(std::int64_t{}, DType::int64);
    }
  }
}

TEST(IndexPaths, NarrowRowsOfEveryLengthAreCopiedWhole) {
  for (const std::int64_t width : {2, 3, 4, 5, 8, 9, 12, 16, 17, 31, 32, 33, 63, 64}) {
    const Shapes shapes{{1100, width}, {700}, {700, width}, {1100}};
    EXPECT_EQ((check_both_ways<std::uint8_t, std::int32_t>("", shapes, {})), "stream");
    EXPECT_EQ((check_both_ways<std::uint8_t, std::int16_t>("", shapes, {Op::set})), "apply");
  }
  EXPECT_EQ((check_both_ways<float, std::int64_t>("", {{900, 3}, {2000}, {2000, 3}, {900}}, {})),
            "stream");
}

TEST(IndexPaths, AFewIndicesForEachRowStream) {
  for (const std::int64_t count : {2, 3, 4, 15, 31, 32, 45}) {
    const std::int64_t rows = 2000 / count;
    const Shapes shapes{{rows, 16}, {rows, count}, {rows, count}, {16}, 1};
    EXPECT_EQ((check_both_ways<float, std::int64_t>("_elements", shapes, {Op::add})), "stream");
    EXPECT_EQ((check_both_ways<std::int16_t, std::int32_t>("_elements", shapes, {Op::set})),
              "stream");
  }
  const Shapes down{{50, 3}, {700, 3}, {700, 3}, {50}, 0};
  EXPECT_EQ((check_both_ways<float, std::int32_t>("_elements", down, {Op::add})), "stream");
  const Shapes batched{{5, 41, 9}, {5, 40, 4}, {5, 40, 4}, {9}, 2};
  EXPECT_EQ((check_both_ways<double, std::int64_t>("_elements", batched, {Op::mul})), "stream");
}

TEST(IndexPaths, ColumnsAreSharedByAllRows) {
  for (const Dims& sizes :
       {Dims{203, 3, 2}, Dims{70, 16, 4}, Dims{9, 40, 25}, Dims{11, 12, 90}, Dims{13, 300, 600}}) {
    const Shapes shapes{{sizes[0], sizes[1]}, {sizes[2]}, {sizes[0], sizes[2]}, {sizes[1]}, 1};
    check_both_ways<float, std::int64_t>("", shapes, {Op::add});
    check_both_ways<std::int16_t, std::int16_t>("", shapes, {Op::set});
  }
  check_both_ways<float, std::int32_t>("", {{21, 10, 3}, {6}, {21, 6, 3}, {10}, 1}, {Op::add});
}

TEST(IndexPaths, SharedColumnsSurviveGapsBetweenTheRows) {
  std::vector<float> memory = seeded_values<float>(std::int64_t{5} * 12 * 20);
  const MutableView x(memory.data(), DType::float32, {5, 11, 20}, {960, 80, 4});
  const std::vector<std::int64_t> columns{3, -1, 3, 25, 0};
  std::vector<float> values = seeded_values<float>(std::int64_t{5} * 11 * 5);
  const MutableView picked(values.data(), {5, 11, 5});
  for (const int threads : {1, 2, 3}) {
    Request request{.row = &find_operator("scatter"),
                    .out = x,
                    .x = x,
                    .indices = columns,
                    .updates = picked,
                    .op = Op::add,
                    .options = {.bounds = Bounds::drop, .threads = threads, .tuning = kSmallCache}};
    request.axis = 2;
    expect_reference(request, memory, "scatter");
    Request gather{.row = &find_operator("gather"),
                   .out = picked,
                   .x = x,
                   .indices = columns,
                   .options = request.options};
    gather.axis = 2;
    expect_reference(gather, values, "gather");
  }
}

// A scatter with running values into 30,000 rows, whose records are several times the limit.
class PastTheLimit : public ::testing::Test {
 protected:
  static constexpr std::int64_t kRows = 30'000;
  static constexpr std::int64_t kSteps = 40'000;
  static constexpr std::size_t kLimit = 160 << 10;

  // Returns how many times each index was read. With `sources`, the call is a `gather_scatter`.
  static double passes(const std::vector<std::int64_t>& ids, std::int64_t width, Op op,
                       Options options, const std::vector<std::int64_t>& sources = {}) {
    std::vector<float> x = seeded_values<float>(kRows * width);
    const std::vector<float> updates = seeded_values<float>(kSteps * width);
    Counters counters;
    options.scratch_limit = kLimit;
    options.tuning.counters = &counters;
    Request request{.row = &find_operator(sources.empty() ? "scatter" : "gather_scatter"),
                    .out = {x.data(), {kRows, width}},
                    .x = {x.data(), {kRows, width}},
                    .indices = ids,
                    .updates = {updates.data(), {kSteps, width}},
                    .op = op,
                    .source_index = sources,
                    .omits_x = !sources.empty(),
                    .options = options};
    const Explanation plan = expect_reference(request, x, concat(op, ", width ", width));
    EXPECT_LE(plan.scratch_bytes, kLimit);
    if (options.tuning.strategy != Strategy::unset && !plan.strategy.empty()) {
      EXPECT_EQ(plan.strategy, name_of(options.tuning.strategy));
    }
    return static_cast<double>(counters.steps_resolved) / kSteps /
           static_cast<double>(available_isas().size());
  }
};

TEST_F(PastTheLimit, TheIndicesAreReadOnceForEachSlab) {
  // About 8 slabs, where a pass for each tile of running values would make a hundred.
  const auto ids = seeded_indices<std::int64_t>(kSteps, {kRows}, kOddities[0]);
  for (const int threads : {1, 2}) {
    Options options{.threads = threads, .tuning = {.eager_threads = true}};
    EXPECT_LE(passes(ids, 16, Op::mean, options, ids), 10);
    EXPECT_LE(passes(ids, 16, Op::mean, options), 10);
    EXPECT_LE(passes(ids, 1, Op::mean, options), 10);
    options.include_self = false;
    EXPECT_LE(passes(ids, 16, Op::max, options), 10);
    options.accumulator = Accumulator::exact;
    EXPECT_LE(passes(ids, 16, Op::add, options), 10);
  }
}

TEST_F(PastTheLimit, ABucketOrARowMayHaveMoreStepsThanASlab) {
  for (const Oddity& oddity : {kOddities[0], kOddities[3], kOddities[6]}) {
    auto ids = seeded_indices<std::int64_t>(kSteps, {kRows}, oddity);
    for (std::int64_t i = 0; i < kSteps; i += 4) {
      ids[i] = ids[i + 1] = kRows - 3;
      ids[i + 2] = kRows - 1 - i / 4 % 40;
    }
    for (const Strategy strategy : {Strategy::partition, Strategy::sort}) {
      Options options{.bounds = oddity.bounds, .threads = 3, .tuning = kSmallCache};
      options.tuning.strategy = strategy;
      EXPECT_LE(passes(ids, 1, Op::mean, options), 14);
      passes(ids, 3, Op::mean, options);
    }
  }
}

}  // namespace
}  // namespace strew::testing
