#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <vector>

#include "base/fail.hpp"
#include "strew/strew.hpp"
#include "support/random_case.hpp"
#include "support/scale.hpp"

// Paged and quantised caches. The Python tests hold the reference loop to an oracle.

namespace strew::testing {
namespace {

using Codes = std::vector<std::int8_t>;
using Floats = std::vector<float>;
using Ids = std::vector<std::int64_t>;

TEST(CacheProperty, RandomCallsHaveTheBitsOfTheReferenceLoop) {
  std::map<std::string, int> seen;
  for (std::uint64_t seed = 0; seed < static_cast<std::uint64_t>(1500 * test_scale()); ++seed) {
    const std::int64_t elements = seed % 8 == 0 ? 4000 : 400;
    Case expected = random_cache(seed, elements);
    expected.request.options.backend = Backend::reference;
    const auto refusal = run_or_refusal(expected.request);
    const Case original = random_cache(seed, elements);
    Case actual = random_cache(seed, elements);
    Options& options = actual.request.options;
    if (seed % 3 == 0) options.scratch_limit = 16 << 10;
    for (const Isa isa : available_isas()) {
      for (const int threads : {1, 3}) {
        std::ranges::copy(original.buffers, actual.buffers.begin());
        options.threads = threads;
        options.tuning = {.isa = isa, .eager_threads = true};
        const auto context = [&] {
          return concat("seed ", seed, ", ", isa, ", ", threads, " threads: ", describe(actual));
        };
        const bool moves = !refusal && seed % 5 == 0 && run_planned_elsewhere(actual.request);
        ASSERT_EQ(moves ? std::nullopt : run_or_refusal(actual.request), refusal) << context();
        const auto found = difference(expected, actual);
        ASSERT_FALSE(found) << found.value_or("") << "; " << context();
        if (refusal || !actual.request.cache_scale) continue;
        const Explanation plan = Call(actual.request).explain();
        ASSERT_LE(plan.scratch_bytes, options.scratch_limit) << context();
        if (plan.row_elements >= 32) ++seen[concat(plan.kernel, " ", plan.isa, " ", plan.threads)];
      }
    }
    ++seen[refusal ? "refused" : "accepted"];
  }
  if (test_scale() < 1) return;
  EXPECT_GE(seen["refused"], 5);
  for (const Isa isa : available_isas()) {
    for (const char* kernel : {"quantize ", "dequantize "}) {
      for (const char* threads : {" 1", " 3"})
        EXPECT_GE(seen[concat(kernel, isa, threads)], 5) << kernel << name_of(isa) << threads;
    }
  }
}

TEST(Caches, KeysAndValuesAreWrittenTogetherOrNotAtAll) {
  Codes keys(4);
  Codes values(4);
  const MutableView caches[] = {{keys.data(), {2, 2}}, {values.data(), {2, 2}}};
  const Ids slots{3, 0};
  const Floats tokens{2.5F, -100};
  const View updates[] = {tokens, tokens};
  Floats factors{1, 0};
  const View scales[] = {{factors.data(), {}}, {&factors[1], {}}};
  EXPECT_THROW(update_paged_cache(caches, slots, updates, scales), Error);
  EXPECT_EQ(keys, Codes(4));

  factors[1] = 0.5F;
  update_paged_cache(caches, slots, updates, scales);
  EXPECT_EQ(keys, (Codes{-100, 0, 0, 2}));
  EXPECT_EQ(values, (Codes{-128, 0, 0, 5}));
  Floats read(2);
  read_paged_cache(read, caches[1], slots, scales[1]);
  EXPECT_EQ(read, (Floats{2.5F, -64}));
}

TEST(Caches, AStaticCacheTakesAScale) {
  Codes codes(3);
  const MutableView cache(codes.data(), {1, 3});
  const Ids starts{1};
  const Floats tokens{3, 8};
  const Floats scale{2, 4};
  update_cache(cache, starts, {tokens.data(), {1, 2}}, scale, 1);
  EXPECT_EQ(codes, (Codes{0, 2, 2}));
  Floats read(2);
  read_cache({read.data(), {1, 2}}, cache, starts, 2, scale, 1);
  EXPECT_EQ(read, (Floats{4, 8}));
  EXPECT_THROW(update_cache(cache, starts, {tokens.data(), {1, 2}}, scale, 1, {.nan = Nan::skip}),
               Error);
}

TEST(Caches, TheAscendDialectHasItsThreeWrites) {
  namespace ascend = dialects::ascend;
  Codes keys(2);
  Codes values(2);
  const Ids one{1};
  const Codes tokens{5, 6};
  ascend::scatter_pa_kv_cache({tokens.data(), {1, 1, 1}}, {&tokens[1], {1, 1, 1}},
                              {keys.data(), {1, 2, 1, 1}}, {values.data(), {1, 2, 1, 1}}, one,
                              "Norm");
  EXPECT_EQ(values, (Codes{0, 6}));
  ascend::scatter_nd_update(values, {one.data(), {1, 1}}, {tokens.data(), {1}});
  EXPECT_EQ(values, keys);

  const std::uint16_t three = 0x4200;
  const Floats scale{0.5F};
  const std::vector<std::int32_t> zero_point{10};
  ascend::quant_scatter({keys.data(), {1, 2, 1}}, one, {&three, DType::float16, {1, 1, 1}}, scale,
                        zero_point);
  EXPECT_EQ(keys, (Codes{0, 16}));
}

}  // namespace
}  // namespace strew::testing
