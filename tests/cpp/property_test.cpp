#include <gtest/gtest.h>

#include <map>
#include <string>

#include "backends/cpu/threads/pool.hpp"
#include "base/fail.hpp"
#include "strew/plan.hpp"
#include "support/random_case.hpp"
#include "support/scale.hpp"

// The tuned path against the reference loop, and the proof that the cases reach what they should.

namespace strew::testing {
namespace {

// Runs on real threads, and notes how many tasks it was given at once.
class WatchedExecutor final : public Executor {
 public:
  int most_tasks = 0;

  [[nodiscard]] int concurrency() const override { return 8; }

  void parallel_for(int count, Task task, void* context) noexcept override {
    most_tasks = std::max(most_tasks, count);
    cpu::default_pool(count).parallel_for(count, task, context);
  }
};

std::uint64_t scaled(int cases) { return static_cast<std::uint64_t>(cases * test_scale()); }

// How many cases must take each path.
int enough() { return test_scale() < 1 ? 1 : 10; }

// Puts a plan in the place of the request's index, if it has one that a plan accepts.
std::optional<Plan> plan_index(Request& request) {
  const Form form = request.row->form;
  if (form != Form::slices && form != Form::elements && form != Form::nd) return std::nullopt;
  const Dims& shape = request.x.shape;
  try {
    const auto* first = shape.begin() + request.batch_dims;
    Plan plan =
        form == Form::nd
            ? Plan::for_nd(request.indices, Dims(first, first + request.indices.shape.back()),
                           request.options)
            : Plan(request.indices, shape[(request.axis + shape.size()) % shape.size()],
                   request.options);
    request.indices = plan;
    return plan;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::index) << error.what();
    return std::nullopt;
  }
}

class Property : public ::testing::Test {
 protected:
  void compare(std::uint64_t seed, std::int64_t elements, Strategy strategy) {
    const auto generate = exact_           ? random_exact_sum
                          : seed % 7 == 0  ? random_messages
                          : seed % 11 == 0 ? random_bitwise
                                           : random_case;
    Case expected = generate(seed, elements);
    expected.request.options.backend = Backend::reference;
    const auto refusal = run_or_refusal(expected.request);
    ++seen_[refusal ? "refused" : "accepted"];
    const Case original = generate(seed, elements);
    Case actual = generate(seed, elements);
    const bool planned = strategy == Strategy::planned || seed % 11 == 0;
    const std::optional<Plan> index_plan = planned ? plan_index(actual.request) : std::nullopt;
    for (const Isa isa : available_isas()) {
      for (const int threads : {1, 2, 3, 8}) {
        std::ranges::copy(original.buffers, actual.buffers.begin());
        WatchedExecutor executor;
        Counters counters;
        Options& options = actual.request.options;
        options.threads = threads;
        options.executor = &executor;
        options.tuning = {
            .isa = isa, .strategy = strategy, .eager_threads = true, .counters = &counters};
        // A small cache and little scratch make small cases take the paths of large ones.
        if (seed % 3 == 1) options.tuning.cache_bytes = 2048;
        if (seed % 5 == 1) options.scratch_limit = seed % 2 == 0 ? 16 << 10 : 64 << 10;

        const auto context = [&] {
          return concat("seed ", seed, ", ", isa, ", ", threads, " threads: ", describe(actual));
        };
        ASSERT_EQ(run_or_refusal(actual.request), refusal) << context();
        const auto found = difference(expected, actual);
        ASSERT_FALSE(found) << found.value_or("") << "; " << context();
        ASSERT_LE(executor.most_tasks, threads) << context();
        if (refusal) continue;

        std::ranges::copy(original.buffers, actual.buffers.begin());
        const Explanation plan = Call(actual.request).explain();
        ASSERT_EQ(plan.backend, "cpu") << context();
        const bool overlaps = actual.request.updates.data == actual.request.out.data;
        ASSERT_TRUE(overlaps || plan.scratch_bytes <= options.scratch_limit)
            << plan.scratch_bytes << "; " << context();
        if (counters.elements == 0) continue;
        const bool in_parallel =
            threads == 1 || (plan.threads == threads && executor.most_tasks == threads);
        if (in_parallel) ++seen_[concat(plan.strategy, " ", plan.kernel, " ", isa, " ", threads)];
        if (counters.vector_elements > 0)
          ++seen_[concat(plan.strategy, " ", plan.kernel, " ", isa, " vector")];
      }
    }
  }

  void compare_many(Strategy strategy) {
    const std::uint64_t first = static_cast<std::uint64_t>(strategy) << 32U;
    for (std::uint64_t i = 0; i < scaled(1500) && !HasFatalFailure(); ++i) {
      compare(first + i, i % 8 == 0 ? 10'000 : i % 2 == 0 ? 1500 : 100, strategy);
    }
    EXPECT_GT(seen_["refused"], enough());
    EXPECT_GT(seen_["accepted"], 1000 * test_scale());
  }

  void expect_reached(Strategy strategy, std::string_view kernel) {
    for (const Isa isa : available_isas()) {
      for (const char* way : {"1", "2", "3", "8", "vector"}) {
        const std::string path = concat(strategy, " ", kernel, " ", isa, " ", way);
        EXPECT_GE(seen_[path], enough()) << path;
      }
    }
  }

  int seen(const std::string& path) { return seen_[path]; }

  void compare_exact_sums(Strategy strategy) {
    exact_ = true;
    const std::uint64_t first = static_cast<std::uint64_t>(strategy) << 32U;
    for (std::uint64_t i = 0; i < scaled(400) && !HasFatalFailure(); ++i) {
      compare(first + i, i % 8 == 0 ? 10'000 : i % 2 == 0 ? 1500 : 100, strategy);
    }
  }

 private:
  bool exact_ = false;
  std::map<std::string, int> seen_;
};

TEST_F(Property, ThePlannersChoiceGivesTheReferenceBits) {
  compare_many(Strategy::unset);
  expect_reached(Strategy::split, "apply");
  expect_reached(Strategy::split, "accumulate");
  EXPECT_GE(seen(concat("split stream ", active_isa(), " 1")), enough());
}

TEST_F(Property, AJobReadsEveryAddressAnewWhenItRuns) {
  int compared = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    const auto generate = seed % 4 == 0 ? random_messages : random_case;
    Case expected = generate(seed, 1500);
    Case actual = generate(seed, 1500);
    if (run_or_refusal(expected.request) || !run_planned_elsewhere(actual.request)) continue;
    ASSERT_EQ(difference(expected, actual), std::nullopt) << describe(actual);
    ++compared;
  }
  EXPECT_GT(compared, 400);
}

class ForcedProperty : public Property, public ::testing::WithParamInterface<Strategy> {};

TEST_P(ForcedProperty, GivesTheReferenceBits) {
  compare_many(GetParam());
  expect_reached(GetParam(), "apply");
  if (GetParam() != Strategy::last_writer) expect_reached(GetParam(), "accumulate");
}

INSTANTIATE_TEST_SUITE_P(Each, ForcedProperty,
                         ::testing::Values(Strategy::split, Strategy::scan, Strategy::partition,
                                           Strategy::sort, Strategy::last_writer,
                                           Strategy::planned),
                         [](const auto& named) { return std::string(name_of(named.param)); });

// `segment_property_test.cpp` has cases made for these. Here they meet every other form and rule.
TEST_F(Property, TheSegmentStrategiesGiveTheReferenceBits) {
  compare_many(Strategy::tables);
  compare_many(Strategy::runs);
  for (const char* path : {"tables terms/windows", "runs terms/sort"})
    EXPECT_GE(seen(concat(path, " ", active_isa(), " 1")), enough()) << path;
}

class ExactProperty : public ForcedProperty {};

TEST_P(ExactProperty, GivesTheReferenceBits) {
  compare_exact_sums(GetParam());
  expect_reached(GetParam() == Strategy::unset ? Strategy::split : GetParam(), "exact");
}

INSTANTIATE_TEST_SUITE_P(Each, ExactProperty,
                         ::testing::Values(Strategy::unset, Strategy::scan, Strategy::partition,
                                           Strategy::sort, Strategy::planned, Strategy::merge),
                         [](const auto& named) {
                           return named.param == Strategy::unset
                                      ? "chosen"
                                      : std::string(name_of(named.param));
                         });

}  // namespace
}  // namespace strew::testing
