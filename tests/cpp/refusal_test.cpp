#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "strew/strew.hpp"

namespace strew {
namespace {

using Ids = std::vector<std::int64_t>;
using Floats = std::vector<float>;

class Refusal : public ::testing::Test {
 protected:
  template <class Action>
  void expect(ErrorKind kind, const std::string& message, Action action) {
    const Floats before = memory_;
    try {
      action();
      ADD_FAILURE() << "accepted, instead of: " << message;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), kind);
      EXPECT_EQ(std::string(error.what()).substr(0, message.size()), message);
    }
    EXPECT_EQ(memory_, before);
  }

  Floats memory_{1, 2, 3, 4, 5, 6};
  MutableView x_{memory_.data(), {2, 3}};
  const float one_ = 1;
  View update_{&one_, {}};
  const Ids first_{0};
};

TEST_F(Refusal, AnIndexErrorNamesThePlaceTheValueTheRuleAndAWayOut) {
  const Ids ids{0, 1, 0, 3};
  expect(ErrorKind::index,
         "scatter: index[1, 1] is 3, but axis 1 of x has extent 3 (valid: -3 to 2); pass "
         "bounds=\"drop\" to skip such updates",
         [&] { scatter(x_, x_, View(ids.data(), {2, 2}), update_, Op::add, 1); });
  const Ids starts{0, -1};
  expect(ErrorKind::index,
         "update_cache: starts[1] is -1, but axis 1 of the cache has extent 3 (valid: 0 to 2); "
         "pass negative=\"drop\"",
         [&] { update_cache(x_, starts, View(&one_, DType::float32, {2, 1}, {0, 0}), 1); });
}

TEST_F(Refusal, IndicesAreCheckedEvenIfTheWindowIsEmpty) {
  const MutableView empty_rows(memory_.data(), {2, 0});
  const Ids ids{2};
  expect(ErrorKind::index, "scatter: index[0] is 2",
         [&] { scatter(empty_rows, empty_rows, ids, update_, Op::add); });
}

TEST_F(Refusal, NothingCanBeClampedIntoAnEmptyAxis) {
  const MutableView no_rows(memory_.data(), {0, 3});
  for (const Bounds bounds : {Bounds::clamp, Bounds::periodic}) {
    expect(ErrorKind::index, "scatter: index[0] is 0, but axis 0 of x is empty",
           [&] { scatter(no_rows, no_rows, first_, update_, Op::add, 0, {.bounds = bounds}); });
  }
}

TEST_F(Refusal, AnOutputWithoutMemoryNeedsNoUndoCopy) {
  const MutableView none(nullptr, DType::float32, {0});
  const Ids ids(1000);
  expect(ErrorKind::index, "scatter: index[0] is 0, but axis 0 of x is empty",
         [&] { scatter(none, none, ids, update_, Op::add); });
}

TEST_F(Refusal, OneBadCacheLeavesAllAsTheyWere) {
  const MutableView caches[] = {{memory_.data(), {1, 4}}, {memory_.data() + 4, {1, 2}}};
  const View updates[] = {{&one_, {1, 1}}, {&one_, {1, 1}}};
  const Ids starts{3};
  expect(ErrorKind::index, "update_cache: starts[0] is 3",
         [&] { update_cache(caches, starts, updates, 1); });
}

TEST_F(Refusal, UnusableArgumentsAreNamed) {
  expect(ErrorKind::value, "scatter: no op", [&] { scatter(x_, x_, first_, update_, Op::unset); });
  expect(ErrorKind::value, "scatter: axis is 2",
         [&] { scatter(x_, x_, first_, update_, Op::add, 2); });
  expect(ErrorKind::type, "scatter: updates has dtype int64",
         [&] { scatter(x_, x_, first_, first_, Op::add); });
  expect(ErrorKind::type, "scatter: indices have dtype float32",
         [&] { scatter(x_, x_, update_, update_, Op::add); });
  expect(ErrorKind::value, "scatter: include_self=False",
         [&] { scatter(x_, x_, first_, update_, Op::sub, 0, {.include_self = false}); });
  expect(ErrorKind::type, "scatter: accumulator float16", [&] {
    scatter(x_, x_, first_, update_, Op::add, 0, {.accumulator = Accumulator::float16});
  });

  const MutableView repeating(memory_.data(), DType::float32, {2, 3}, {4, 4});
  expect(ErrorKind::value, "scatter: out has shape [2, 3] and byte strides [4, 4]",
         [&] { scatter(repeating, x_, first_, update_, Op::add); });
  const View vast(memory_.data(), DType::float32, {INT64_MAX, 3}, {0, 0});
  expect(ErrorKind::value, "gather: shape [9223372036854775807, 3] has too many",
         [&] { gather(x_, vast, first_); });
  const View long_window(&one_, DType::float32, {1, 4}, {0, 0});
  expect(ErrorKind::value, "update_cache: the window has extent 4",
         [&] { update_cache(x_, first_, long_window, 1); });
}

TEST_F(Refusal, ADialectThatTakesNoNegativeIndexTakesNoneFromTheEnd) {
  const MutableView cache(memory_.data(), {6, 1});
  const Floats updates(6, 9);
  const Ids starts{0, 0, 0, 0, 0, -1};
  const auto write = [&] {
    Call({.row = &find_operator("onnx.tensor_scatter"),
          .out = cache,
          .x = cache,
          .indices = starts,
          .updates = {updates.data(), {6, 1}},
          .axis = 1,
          .mode = "circular",
          .options = {.negative = Negative::from_end}})
        .run();
  };
  expect(ErrorKind::index, "onnx.tensor_scatter: write_indices[5] is -1", write);
}

TEST_F(Refusal, ATensorThatReachesBelowAddressZero) {
  const View x(memory_.data(), DType::float32, {2}, {-(std::int64_t{1} << 60)});
  const Ids first{0};
  expect(ErrorKind::value, "gather: x has shape",
         [&] { gather(MutableView(&memory_[1], {1}), x, first); });
}

}  // namespace
}  // namespace strew
