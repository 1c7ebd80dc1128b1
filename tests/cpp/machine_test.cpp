#include "backends/cpu/machine.hpp"

#include <gtest/gtest.h>

namespace strew::cpu {
namespace {

TEST(Machine, PrefetchDistancesFollowTheCaches) {
  EXPECT_EQ(bytes_ahead_for(32 << 10, 512 << 10), 8 << 10);
  EXPECT_EQ(bytes_ahead_for(48 << 10, 2 << 20), 12 << 10);
  EXPECT_EQ(bytes_ahead_for(64 << 10, 256 << 10), 8 << 10);
  EXPECT_EQ(kBytesAhead, bytes_ahead_for(first_cache_bytes(), core_cache_bytes()));
}

// The kernels keep lists and rings of fixed sizes, and take steps in groups of eight.
TEST(Machine, NoCacheGivesADistanceThatTheKernelsHaveNoRoomFor) {
  for (std::int64_t first = 1 << 10; first <= 1 << 20; first += 1 << 10) {
    const std::int64_t pairs = bytes_ahead_for(first, 16 * first) / kLineBytes;
    EXPECT_GT(pairs, 0);
    EXPECT_LE(pairs, kRoomForPairsAhead);
    EXPECT_EQ(pairs / 4 % 8, 0);
  }
}

}  // namespace
}  // namespace strew::cpu
