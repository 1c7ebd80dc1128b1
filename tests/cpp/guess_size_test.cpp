#include "runtime/guess_size.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "strew/strew.hpp"

namespace strew {
namespace {

using Ids = std::vector<std::int64_t>;

Ids random_ids(std::uint64_t end) {
  std::mt19937_64 random(end);
  Ids ids(100'000);
  for (std::int64_t& id : ids) id = static_cast<std::int64_t>(random() % end);
  return ids;
}

std::optional<std::int64_t> guess(const Ids& ids, Bounds bounds = Bounds::unset) {
  const View index(ids.data(), DType::int64, {std::ssize(ids)});
  return guess_size(
      {.row = &find_operator("segment_reduce"), .indices = index, .options = {.bounds = bounds}},
      index);
}

TEST(GuessSize, TakesTheLastOfSortedIds) {
  Ids ids = random_ids(1'000'000);
  std::ranges::sort(ids);
  EXPECT_EQ(guess(ids), ids.back() + 1);
}

TEST(GuessSize, TakesAnIdThatKeepsComingUp) {
  EXPECT_EQ(guess(random_ids(100)), 100);
  EXPECT_EQ(guess(random_ids(50'000)), std::nullopt);
}

TEST(GuessSize, IsNotMadeWhereAMissWouldGoUnnoticed) {
  EXPECT_EQ(guess(random_ids(100), Bounds::drop), std::nullopt);
  EXPECT_EQ(guess(random_ids(100), Bounds::clamp), std::nullopt);
  EXPECT_EQ(guess(Ids(100'000, -1)), std::nullopt);
}

}  // namespace
}  // namespace strew
