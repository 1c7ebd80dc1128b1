#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/segments/buffers.hpp"
#include "spec/exp_log.hpp"
#include "strew/names.hpp"
#include "strew/strew.hpp"

namespace strew {
namespace {

using Floats = std::vector<float>;
using Ids = std::vector<std::int64_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class Body>
std::string refusal(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "not refused";
}

double ulps_from(double value, long double exact) {
  const double nearest = std::abs(static_cast<double>(exact));
  return static_cast<double>(std::abs(value - exact) /
                             (std::nextafter(nearest, kInfinity) - nearest));
}

TEST(Segments, SeveralOpsShareOffsetsAlongAnAxis) {
  const Floats values{1, 3, 8, 2, 2, 5};
  const View data(values.data(), {2, 3});
  const Ids offsets{0, 2, 2, 3};
  const Plan rows = Plan::from_offsets(offsets);
  const Options options{.segment_axis = 1};
  const Dims shape = segment_shape(data, rows, std::nullopt, options);
  ASSERT_EQ(shape, (Dims{2, 3}));
  std::vector<double> deviations(6);
  Ids positions(6);
  segment_reduce_many({{{{deviations.data(), shape}, Op::std, Scalar(-1.0)},
                        {{positions.data(), shape}, Op::argmax}}},
                      data, rows, options);
  EXPECT_EQ(deviations, (std::vector<double>{1, -1, 0, 0, -1, 0}));
  EXPECT_EQ(positions, (Ids{1, -1, 2, 0, -1, 2}));
}

TEST(Segments, RequestsOnDifferentDataJoinOnlyAsFolds) {
  const Floats first{1, 2};
  const Floats second{4, 8};
  const Ids ids{0, 0};
  Floats out(2);
  const auto request = [&](int place, const Floats& data, Op op) {
    return Request{.row = &find_operator("segment_reduce"),
                   .out = {&out[place], {1}},
                   .indices = ids,
                   .updates = data,
                   .op = op,
                   .omits_x = true};
  };
  Call(std::vector{request(0, first, Op::sum), request(1, second, Op::first)}).run();
  EXPECT_EQ(out, (Floats{3, 4}));
  EXPECT_EQ(refusal([&] {
              Call(std::vector{request(0, first, Op::sum), request(1, second, Op::var)}).run();
            }),
            "segment_reduce: op var takes no x, and joins only requests on the same data and ids");
}

TEST(Segments, SoftmaxAndCoalesceSkipNansIfAsked) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> data{1, nan, 1, nan};
  const std::vector<std::int64_t> ids{0, 0, 0, 1};
  std::vector<float> out(4, 7);
  segment_softmax(out, data, ids, 2, {.nan = Nan::skip});
  EXPECT_EQ(out[0], 0.5F);
  EXPECT_TRUE(std::isnan(out[1]));

  std::vector<std::int64_t> unique(2);
  std::vector<float> sums(2, 7);
  coalesce(unique, sums, data, UniqueIds(ids), {.nan = Nan::skip});
  EXPECT_EQ(sums, (std::vector<float>{2, 0}));
}

TEST(ExpLog, AreWithinOneUlp) {
  if (std::numeric_limits<long double>::digits < 64) GTEST_SKIP() << "long double is no oracle";
  std::mt19937_64 random(3);
  std::uniform_real_distribution<double> unit(0, 1);
  double worst_exp = 0;
  double worst_log = 0;
  for (int i = 0; i < 300000; ++i) {
    for (const double x : {unit(random) * 1456 - 746.3, unit(random) * 4 - 2}) {
      worst_exp = std::max(worst_exp, ulps_from(exponential(x), std::exp(1.0L * x)));
    }
    for (const double x : {std::exp(unit(random) * 1453 - 744), unit(random) * 2 + 0.5}) {
      worst_log = std::max(worst_log, ulps_from(logarithm(x), std::log(1.0L * x)));
    }
  }
  EXPECT_LT(worst_exp, 1);
  EXPECT_LT(worst_log, 1);
}

// The kernels take shorter series for floats, and must notice where those could round otherwise.
TEST(ExpLog, ThePowersOfFloatsAreThoseOfDoublesRounded) {
  constexpr float kHuge = std::numeric_limits<float>::infinity();
  // The series of AVX-512 would round the first six wrongly.
  const Floats odd{
      -0x1.e1dbe2p-8F, -0x1.598f82p-6F, -0x1.71e81ep-6F, -0x1.71fc1p-6F, -0x1.741828p-6F,
      -0x1.c02f76p-6F, -87.0F,          -87.4F,          -103.9F,        -104.1F,
      -kHuge,          88.5F,           89.0F,           kHuge,          -0.0F};
  Floats values(20'011);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] =
        i % 1000 == 0 ? odd[i / 1000 % odd.size()] : -87 * std::pow(0.9995F, static_cast<float>(i));
  }
  const Floats zeros(values.size());
  for (const Isa isa : available_isas()) {
    for (const std::int64_t count : {std::ssize(values), std::ptrdiff_t{3}, std::ptrdiff_t{100}}) {
      Floats powers(count);
      cpu::kernels_for(isa).segments->power[0](
          reinterpret_cast<std::byte*>(powers.data()),
          reinterpret_cast<const std::byte*>(values.data()),
          cpu::segments::Buffers::one_row(reinterpret_cast<const std::byte*>(zeros.data()), count));
      for (std::int64_t i = 0; i < count; ++i)
        ASSERT_EQ(powers[i], static_cast<float>(exponential(double{values[i]})))
            << name_of(isa) << ' ' << values[i];
    }
  }
}

TEST(ExpLog, AreExactAtTheEnds) {
  EXPECT_EQ(exponential(0.0), 1);
  EXPECT_EQ(exponential(-kInfinity), 0);
  EXPECT_EQ(exponential(-745.0), std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(exponential(709.79), kInfinity);
  EXPECT_EQ(exponential(kInfinity), kInfinity);
  EXPECT_TRUE(std::isnan(exponential(std::nan(""))));
  EXPECT_EQ(logarithm(1), 0);
  EXPECT_EQ(logarithm(0), -kInfinity);
  EXPECT_EQ(logarithm(kInfinity), kInfinity);
  EXPECT_TRUE(std::isnan(logarithm(-1)));
  EXPECT_TRUE(std::isnan(logarithm(std::nan(""))));
}

TEST(Segments, ReduceFoldsInOrderAndFillsTheEmpty) {
  const Floats data{0x1p24F, 5, 1, -0x1p24F};
  const Ids ids{2, 0, 2, 2};
  ASSERT_EQ(segment_shape(data, ids), Dims{3});
  Floats out(3, 9);
  segment_reduce(out, data, ids, Op::add);
  EXPECT_EQ(out, (Floats{5, 0, 0}));
  segment_reduce(out, data, ids, Op::add,
                 {.accumulator = Accumulator::float64, .fill_value = Scalar(7.0F)});
  EXPECT_EQ(out, (Floats{5, 7, 1}));
}

TEST(Segments, ArgmaxTakesTheFirstOfATie) {
  const Floats data{3, 8, -1, 8, 3};
  const Ids ids{0, 0, 2, 0, 0};
  Ids out(4);
  segment_argmax(out, data, ids);
  EXPECT_EQ(out, (Ids{1, -1, 2, -1}));
  segment_argmin(out, data, ids);
  EXPECT_EQ(out, (Ids{0, -1, 2, -1}));
}

TEST(Segments, SoftmaxIgnoresTheCallersRoundingMode) {
  const Floats data{0.1F, 2.7F, -90, 1.3F, 5};
  const Ids ids{0, 0, 0, 0, 1};
  Floats expected(5);
  segment_softmax(expected, data, ids);
  EXPECT_EQ(expected[4], 1);
  Floats out = data;
  std::fesetround(FE_UPWARD);
  segment_softmax(out, out, ids);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(out, expected);
}

TEST(Segments, CoalesceSortsItsIds) {
  const Floats data{1, 2, 4, 8};
  const Ids ids{std::int64_t{1} << 62, -1, 7, std::int64_t{1} << 62};
  const UniqueIds unique(ids, std::nullopt, {.negative = Negative::drop});
  Ids sorted(unique.size());
  Floats sums(unique.size());
  coalesce(sorted, sums, data, unique);
  EXPECT_EQ(sorted, (Ids{7, std::int64_t{1} << 62}));
  EXPECT_EQ(sums, (Floats{4, 9}));
}

TEST(Segments, ARefusalNamesTheCallOnceAndWritesNothing) {
  const Floats data{1, 2};
  const Ids ids{0, -1};
  Floats out{7, 7};
  const std::string message = refusal([&] { segment_softmax(out, data, ids); });
  EXPECT_EQ(message.rfind("segment_softmax: "), 0) << message;
  EXPECT_NE(message.find("negative=\"drop\""), std::string::npos) << message;
  EXPECT_EQ(out, (Floats{7, 7}));
}

TEST(Segments, AResultTooNarrowForTheDataIsRefused) {
  const std::vector<double> data{1e300, -1e300};
  const Ids ids{0, 0};
  Floats out{7};
  Ids distinct(1);
  const std::string why =
      ": the result has dtype float32, in which not all values of float64 fit; cast data first, or "
      "use a wider result";
  EXPECT_EQ(refusal([&] { segment_reduce(out, data, ids, Op::add); }), "segment_reduce" + why);
  EXPECT_EQ(refusal([&] { segment_reduce_many({{{out, Op::max}}}, data, ids); }),
            "segment_reduce" + why);
  EXPECT_TRUE(refusal([&] { coalesce(distinct, out, data, UniqueIds(ids)); }).ends_with(why));
  EXPECT_EQ(out, Floats{7});
}

TEST(Segments, TensorsOnTwoDevicesAreRefused) {
  Floats data{1, 2};
  const Ids ids{0, 0};
  MutableView elsewhere = data;
  elsewhere.device.kind = Device::Kind::cuda;
  EXPECT_NE(refusal([&] { segment_softmax(elsewhere, data, ids); }).find("move one of them"),
            std::string::npos);
}

}  // namespace
}  // namespace strew
