#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

#include "strew/strew.hpp"

// Values worked out by hand, which the reference loop and the tuned path must both give.

namespace strew {
namespace {

using Ids = std::vector<std::int64_t>;
using Ints = std::vector<std::int32_t>;
using Floats = std::vector<float>;
using Bits16 = std::vector<std::uint16_t>;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

class ByHand : public ::testing::TestWithParam<Backend> {
 protected:
  template <class T>
  static std::vector<T> scattered(std::vector<T> x, const Ids& ids, const std::vector<T>& updates,
                                  Op op, Options options = {}, DType dtype = dtype_of<T>()) {
    options.backend = GetParam();
    const MutableView target(x.data(), dtype, {std::ssize(x)});
    scatter(target, target, ids, View(updates.data(), dtype, {std::ssize(updates)}), op, 0,
            options);
    return x;
  }

  // Adds the window [1, 2] to [10, 20, 30, 40].
  static Ints with_window_at(std::int64_t start, Negative negative, Bounds bounds) {
    Ints x{10, 20, 30, 40};
    const Ints window{1, 2};
    scatter_windows(x, x, View(&start, {}), window, Op::add,
                    {.update_window_dims = {0}, .scatter_dims_to_operand_dims = {0}},
                    {.negative = negative, .bounds = bounds, .backend = GetParam()});
    return x;
  }
};

TEST_P(ByHand, DuplicatesFoldInInputOrder) {
  // 1 + 2^24 rounds to 2^24. The reverse order, or a wider sum, ends at 4.
  const Floats updates{0x1p24F, -0x1p24F, 3};
  EXPECT_EQ(scattered<float>({1}, {0, 0, 0}, updates, Op::add), Floats{3});
  EXPECT_EQ(
      scattered<float>({1}, {0, 0, 0}, updates, Op::add, {.accumulator = Accumulator::float64}),
      Floats{4});
}

TEST_P(ByHand, HalfSumsAreWideUnlessRoundedEachTime) {
  const Bits16 ones(4, 0x3C00);
  // 2048 + 4 ones: 2052 if wide, but 2049 is no float16 and rounds back to 2048.
  EXPECT_EQ(scattered<std::uint16_t>({0x6800}, {0, 0, 0, 0}, ones, Op::add, {}, DType::float16),
            Bits16{0x6802});
  EXPECT_EQ(scattered<std::uint16_t>({0x6800}, {0, 0, 0, 0}, ones, Op::add,
                                     {.accumulator = Accumulator::element}, DType::float16),
            Bits16{0x6800});
}

TEST_P(ByHand, UnreachedElementsKeepTheirBits) {
  // A signalling NaN and a -0, which a trip through the accumulator or a mean would change.
  for (const Op op : {Op::add, Op::mul, Op::max, Op::mean}) {
    const Bits16 result = scattered<std::uint16_t>({0x7C01, 0x3C00, 0x8000}, {1, 1},
                                                   {0x4000, 0x4000}, op, {}, DType::float16);
    EXPECT_EQ(result[0], 0x7C01);
    EXPECT_NE(result[1], 0x3C00);
    EXPECT_EQ(result[2], 0x8000);
  }
}

TEST_P(ByHand, IntegersWrapButTheirMeansDoNot) {
  using Bytes = std::vector<std::int8_t>;
  EXPECT_EQ(scattered<std::int8_t>({127}, {0}, {1}, Op::add), Bytes{-128});
  EXPECT_EQ(scattered<std::uint16_t>({65535}, {0}, {65535}, Op::mul), Bits16{1});
  EXPECT_EQ(scattered<std::int64_t>({INT64_MAX}, {0, 0}, {INT64_MAX, INT64_MAX - 3}, Op::mean),
            Ids{INT64_MAX - 1});
  EXPECT_EQ(scattered<std::int32_t>({-1}, {0}, {-2}, Op::mean), Ints{-2});
}

TEST_P(ByHand, AMeanCountsOnlyWhatTookPart) {
  const Ids ids{0, 9, 0};
  EXPECT_EQ(scattered<float>({9, 5}, ids, {1, 100, 2}, Op::mean, {.bounds = Bounds::drop}),
            (Floats{4, 5}));
  EXPECT_EQ(scattered<float>({9, 5}, ids, {1, 100, 2}, Op::mean,
                             {.bounds = Bounds::drop, .include_self = false}),
            (Floats{1.5, 5}));
}

TEST_P(ByHand, AMeanMayDivideByTheRoundedRootOfItsCount) {
  Operator op_def = find_operator("scatter");
  op_def.quirks.mean_divides_by_root = true;
  // In float16 the root of 2 is 1.4140625, and 2047 over that rounds to 1448. Over the true root it
  // would round to 1447.
  Bits16 x{0x67FF, 0x4600, 0x4500};  // 2047, 6 and 5
  const MutableView target(x.data(), DType::float16, {3});
  const Ids ids{0, 1, 1, 1};
  const Bits16 zeros(4);
  Call({.row = &op_def,
        .out = target,
        .x = target,
        .indices = ids,
        .updates = View(zeros.data(), DType::float16, {4}),
        .op = Op::mean,
        .options = {.backend = GetParam()}})
      .run();
  EXPECT_EQ(x, (Bits16{0x65A8, 0x4200, 0x4500}));  // 1448, 3 and 5
}

TEST_P(ByHand, NegativeZeroIsBelowPositiveZero) {
  const Floats highest = scattered<float>({-0.0F, 0.0F}, {0, 1}, {0.0F, -0.0F}, Op::max);
  const Floats lowest = scattered<float>({-0.0F, 0.0F}, {0, 1}, {0.0F, -0.0F}, Op::min);
  EXPECT_FALSE(std::signbit(highest[0]) || std::signbit(highest[1]));
  EXPECT_TRUE(std::signbit(lowest[0]) && std::signbit(lowest[1]));
}

TEST_P(ByHand, NanPropagatesOrIsSkipped) {
  const Floats x{1, kNan, 7};
  const Ids ids{0, 0, 1, 2};
  const Floats updates{kNan, 3, 5, kNan};
  for (const float value : scattered(x, ids, updates, Op::max)) EXPECT_TRUE(std::isnan(value));

  const Floats skipped = scattered(x, ids, updates, Op::max, {.nan = Nan::skip});
  EXPECT_EQ(skipped[0], 3);
  EXPECT_TRUE(std::isnan(skipped[1]));
  EXPECT_EQ(skipped[2], 7);
  EXPECT_EQ(scattered(x, ids, updates, Op::max, {.include_self = false, .nan = Nan::skip}),
            (Floats{3, 5, 7}));
}

TEST_P(ByHand, ComplexDivisionSurvivesHugeParts) {
  using Complexes = std::vector<std::complex<double>>;
  EXPECT_EQ(scattered<std::complex<double>>({{1, 2}}, {0}, {{3, 4}}, Op::mul),
            (Complexes{{-5, 10}}));
  EXPECT_EQ(scattered<std::complex<double>>({{0x1p1000, 0x1p1000}}, {0}, {{0x1p1000, -0x1p1000}},
                                            Op::div),
            (Complexes{{0, 1}}));
}

TEST_P(ByHand, EachPolicyPlacesAWindowItsOwnWay) {
  const Negative as_is = Negative::out_of_range;
  EXPECT_EQ(with_window_at(3, as_is, Bounds::drop), (Ints{10, 20, 30, 40}));
  EXPECT_EQ(with_window_at(3, as_is, Bounds::clamp), (Ints{10, 20, 31, 42}));
  EXPECT_EQ(with_window_at(3, as_is, Bounds::crop), (Ints{10, 20, 30, 41}));
  EXPECT_EQ(with_window_at(3, as_is, Bounds::periodic), (Ints{12, 20, 30, 41}));
  EXPECT_EQ(with_window_at(-1, as_is, Bounds::crop), (Ints{12, 20, 30, 40}));
  EXPECT_EQ(with_window_at(-3, Negative::from_end, Bounds::error), (Ints{10, 21, 32, 40}));
  EXPECT_EQ(with_window_at(-5, Negative::from_end, Bounds::clamp), (Ints{11, 22, 30, 40}));
  EXPECT_EQ(with_window_at(-1, Negative::drop, Bounds::clamp), (Ints{10, 20, 30, 40}));
  EXPECT_EQ(with_window_at(INT64_MAX, as_is, Bounds::periodic), (Ints{12, 20, 30, 41}));
  EXPECT_THROW(with_window_at(3, as_is, Bounds::error), Error);
}

TEST_P(ByHand, AnUnsignedIndexIsNeverNegative) {
  Ints x{10, 20, 30, 40, 50, 60, 70};
  const std::vector<std::uint64_t> ids{UINT64_MAX};  // 1 modulo 7
  const Ints one{1};
  scatter(x, x, ids, one, Op::add, 0, {.bounds = Bounds::periodic, .backend = GetParam()});
  scatter(x, x, ids, one, Op::add, 0, {.bounds = Bounds::drop, .backend = GetParam()});
  EXPECT_EQ(x, (Ints{10, 21, 30, 40, 50, 60, 70}));
}

TEST_P(ByHand, PaddingOutranksABadComponent) {
  Ints x{1, 2, 3, 4};
  const MutableView square(x.data(), {2, 2});
  const Ids tuples{-1, 99, 1, 0};
  const Ints updates{10, 20};
  scatter_nd(square, square, View(tuples.data(), {2, 2}), updates, Op::add,
             {.negative = Negative::drop, .backend = GetParam()});
  EXPECT_EQ(x, (Ints{1, 2, 23, 4}));
}

TEST_P(ByHand, AGatherFillsWhatIsSkipped) {
  const Ints x{10, 20, 30};
  const Ids ids{2, 3, -1, -4};
  Ints out(4, 7);
  gather(out, x, ids, 0, {.bounds = Bounds::drop, .fill_value = Scalar(-5), .backend = GetParam()});
  EXPECT_EQ(out, (Ints{30, -5, 30, -5}));
}

TEST_P(ByHand, InputsThatOverlapTheOutputAreReadAsTheyWere) {
  Ids x{1, 2, 3, 0};
  const View first_three(x.data(), {3});
  scatter(x, x, first_three, first_three, Op::add, 0, {.backend = GetParam()});
  EXPECT_EQ(x, (Ids{1, 3, 5, 3}));

  Ints y{10, 20, 30};
  const Ids reversed{2, 1, 0};
  gather(y, y, reversed, 0, {.backend = GetParam()});
  EXPECT_EQ(y, (Ints{30, 20, 10}));

  const Ids first{0};
  const Ints one{1};
  scatter(MutableView(y.data() + 1, {2}), View(y.data(), {2}), first, one, Op::add, 0,
          {.backend = GetParam()});
  EXPECT_EQ(y, (Ints{30, 31, 20}));
}

INSTANTIATE_TEST_SUITE_P(Each, ByHand, ::testing::Values(Backend::reference, Backend::unset),
                         [](const auto& backend) {
                           return backend.index == 0 ? "reference" : "cpu";
                         });

}  // namespace
}  // namespace strew
