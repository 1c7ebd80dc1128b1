#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "spec/edges.hpp"
#include "support/odd_float_mode.hpp"
#include "support/random_case.hpp"
#include "support/scale.hpp"

// The kernels of `backends/cpu/messages`, and the stages in their place, against the reference.

namespace strew::testing {
namespace {

std::string kind_of(const Request& request) {
  const bool takes_dots = request.row->name == "gather_dot";
  if (request.gate.empty()) return takes_dots ? "dot" : concat(request.op);
  return concat("gated ", takes_dots ? "dot" : concat(request.op), request.mode);
}

// The columns that share a weight or a dot product. Each class has strips of its own.
std::string columns_of(const Request& request) {
  const std::int64_t width = elements_per_row(request.updates);
  const bool takes_dots = request.row->name == "gather_dot";
  const std::int64_t heads = takes_dots ? elements_per_row(request.out)
                                        : elements_per_row(request.weights.value_or(View()));
  const auto columns = static_cast<unsigned>(width / heads);
  if (takes_dots || heads == 1) return concat("up to ", std::bit_ceil(columns));
  return columns > 32 ? "wide heads" : concat("heads of ", columns);
}

class MessageProperty : public ::testing::Test {
 protected:
  void compare(std::uint64_t seed, std::int64_t elements, std::initializer_list<int> teams) {
    Case expected = random_edges(seed, elements);
    Case actual = random_edges(seed, elements);
    const auto original = actual.buffers;
    expected.request.options.backend = Backend::reference;
    const auto refusal = run_or_refusal(expected.request);
    ++seen_[concat(refusal ? "refused " : "accepted ", actual.request.row->name)];
    const auto plans = plan_ends(actual.request, static_cast<PlannedEnds>(seed % 8 % 6));

    const auto check = [&](Isa isa, int threads, Strategy strategy) {
      Options& options = actual.request.options;
      options.threads = threads;
      options.scratch_limit = seed % 11 == 1 ? 2 << 10 : kDefaultScratchLimit;
      options.tuning = {.isa = isa,
                        .strategy = strategy,
                        .eager_threads = true,
                        .cache_bytes = seed % 3 == 1 ? 512 : 0};
      actual.request.out_is_disposable = !refusal && seed % 5 == 0;
      const std::string context = concat("seed ", seed, ", ", isa, ", ", threads,
                                         " threads, strategy ", strategy, ": ", describe(actual));
      auto bytes = original.begin();
      for (auto& buffer : actual.buffers) std::ranges::copy(*bytes++, buffer.begin());
      if (!refusal) note_path(actual.request, isa);
      {
        const OddFloatMode mode(static_cast<int>(seed / 8 % OddFloatMode::kCount));
        ASSERT_EQ(run_or_refusal(actual.request), refusal) << context;
        ASSERT_TRUE(mode.still_holds()) << context;
      }
      if (refusal) {
        ASSERT_TRUE(actual.buffers == original) << context;
        return;
      }
      ASSERT_EQ(difference(expected, actual), std::nullopt) << context;
    };
    for (const Isa isa : available_isas()) {
      for (const int threads : teams)
        ASSERT_NO_FATAL_FAILURE(
            check(isa, threads, threads == 2 ? Strategy::unset : Strategy::runs));
    }
    // Any other forced strategy leaves the call to its stages.
    check(active_isa(), 2, Strategy::split);
  }

  void note_path(const Request& request, Isa isa) {
    const Explanation found = Call(request).explain();
    const std::string_view kernel = found.kernel.substr(0, found.kernel.find('/'));
    const std::string kind = kind_of(request);
    const DType dtype = request.updates.dtype;
    const bool is_mixed = request.weights && request.weights->dtype != dtype;
    ++seen_[concat(found.kernel, " ", found.strategy, " ", kind)];
    if (found.kernel == "messages/single") ++seen_["single"];
    if (found.skipped > 0) ++seen_[concat(kernel, " skipping")];
    if (found.steps * found.window_elements > 1 << 17) ++seen_[concat(kernel, " long")];
    if (found.threads == 1) return;
    ++seen_[concat(kernel, " ", isa, " ", kind, " ", dtype, is_mixed ? " mixed" : "")];
    ++seen_[concat(kernel, " ", isa, " ", columns_of(request))];
  }

  template <class... Parts>
  void expect_seen(const Parts&... parts) {
    const std::string path = concat(parts...);
    EXPECT_GE(seen_[path], test_scale() < 1 ? 0 : 1) << path;
  }

 private:
  std::map<std::string, int> seen_;
};

std::uint64_t scaled(int cases) { return static_cast<std::uint64_t>(cases * test_scale()); }

TEST_F(MessageProperty, EveryKernelGivesTheReferenceBits) {
  for (std::uint64_t seed = 0; seed < scaled(2000); ++seed)
    ASSERT_NO_FATAL_FAILURE(compare(seed, seed % 7 == 0 ? 8000 : 1500, {1, 2, 3}));

  for (const char* name : {"gather_scatter", "gather_dot"}) expect_seen("refused ", name);
  for (const char* kernel : {"messages", "dots", "stages"}) expect_seen(kernel, " skipping");
  expect_seen("single");
  for (const char* kind :
       {"add", "mean", "min", "max", "gated add", "gated addreversed", "gated count"}) {
    for (const char* path : {"messages runs", "messages planned", "messages/paired planned"})
      expect_seen(path, " ", kind);
    expect_seen("stages  ", kind);
  }
  for (const char* kind : {"dot", "gated dot", "gated dotreversed"}) expect_seen("stages  ", kind);
  for (const Isa isa : available_isas()) {
    for (const char* kind : {"add", "mean", "min", "max"}) {
      for (const char* dtype : {"float32", "float64", "float16 mixed", "bfloat16 mixed"})
        expect_seen("messages ", isa, " ", kind, " ", dtype);
    }
    for (const char* dtype : {"float16", "bfloat16"}) {
      expect_seen("messages ", isa, " add ", dtype);
      expect_seen("dots ", isa, " dot ", dtype);
      expect_seen("dots ", isa, " dot ", dtype, " mixed");
    }
    for (const char* dtype : {"float32", "float64"}) {
      for (const char* kind : {"gated add", "gated addreversed", "gated count"})
        expect_seen("messages ", isa, " ", kind, " ", dtype);
      for (const char* kind : {"dot", "gated dot"})
        expect_seen("dots ", isa, " ", kind, " ", dtype);
    }
    for (int columns = 1; columns <= 512; columns *= 2) {
      expect_seen("messages ", isa, " up to ", columns);
      expect_seen("dots ", isa, " up to ", columns);
    }
    for (const int columns : {1, 2, 3, 4, 8, 16, 32})
      expect_seen("messages ", isa, " heads of ", columns);
    expect_seen("messages ", isa, " wide heads");
  }
}

// These have several blocks of edges for each thread, and several chunks in their stages.
TEST_F(MessageProperty, LongListsOfEdgesDoToo) {
  for (std::uint64_t seed = 0; seed < scaled(24); ++seed)
    ASSERT_NO_FATAL_FAILURE(compare(1'000'000 + seed, 300'000, {3}));
  for (const char* kernel : {"messages", "dots", "stages"}) expect_seen(kernel, " long");
}

// Sorted edges whose runs are mostly short. Some runs, and some stretches of targets without an
// edge, are longer than a block of messages, and some end just where a block does.
std::vector<std::int64_t> short_runs(std::mt19937_64& random, std::int64_t targets) {
  const std::uint64_t usual = 2 + random() % 8;
  const bool are_even = random() % 4 == 0;
  std::vector<std::int64_t> ids;
  for (std::int64_t target = 0; target < targets; ++target) {
    if (random() % 9000 == 0) target += 5000;
    const std::uint64_t length = random() % (random() % 5000 == 0 ? 10'000 : usual);
    if (target < targets) ids.insert(ids.end(), are_even ? length % 2 * 4 : length, target);
  }
  return ids;
}

TEST(ShortRunsOfSingles, GiveTheReferenceBitsAcrossBlocks) {
  for (std::uint64_t seed = 0; seed < scaled(40); ++seed) {
    std::mt19937_64 random(seed);
    const auto draw = [&](std::size_t count) {
      std::vector<float> values(count);
      for (float& value : values) {
        value = std::ldexp(static_cast<float>(random() >> 40U) - 0x1p23F, -20);
        if (random() % 8 == 0) value = random() % 500 == 0 ? INFINITY : -0.0F;
      }
      return values;
    };
    const auto size = static_cast<std::int64_t>(1 + random() % 30'000);
    const std::vector<std::int64_t> to = short_runs(random, size);
    std::vector<std::int64_t> from(to.size());
    for (std::int64_t& source : from) source = static_cast<std::int64_t>(random() % 1000);
    const std::vector<float> x = draw(1000);
    const std::vector<float> weights = draw(to.size());
    const EdgePlans plans = Plan::for_edges(from, to, 1000, size);
    const auto bits = [&](const Options& options) {
      std::vector<float> out(size, 7);
      gather_scatter(out, x, plans.sources, plans.targets, Op::add,
                     seed % 3 == 0 ? std::nullopt : std::optional<View>(weights), options);
      unify_nans(MutableView(out));
      std::vector<std::uint32_t> result(size);
      std::memcpy(result.data(), out.data(), out.size() * sizeof(float));
      return result;
    };
    const auto expected = bits({.backend = Backend::reference});
    for (const Isa isa : available_isas()) {
      for (const int threads : {1, 3}) {
        const Options options{.threads = threads, .tuning = {.isa = isa, .eager_threads = true}};
        ASSERT_TRUE(bits(options) == expected) << concat("seed ", seed, ", ", isa, ", ", threads);
      }
    }
  }
}

}  // namespace
}  // namespace strew::testing
