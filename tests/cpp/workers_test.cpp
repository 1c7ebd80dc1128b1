#include "backends/cpu/threads/workers.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <random>
#include <thread>
#include <vector>

#include "backends/cpu/threads/pool.hpp"
#include "strew/strew.hpp"

// Which threads take which parts, and when a brief call gets threads at all.

namespace strew::testing {
namespace {

// Runs the last task first.
class SerialExecutor final : public Executor {
 public:
  [[nodiscard]] int concurrency() const override { return 3; }
  [[nodiscard]] bool is_awake() noexcept override { return awake; }

  void parallel_for(int count, Task task, void* context) noexcept override {
    ++loops;
    while (count > 0) task(context, --count);
  }

  bool awake = false;
  int loops = 0;
};

TEST(Workers, EachBeginsWithItsOwnShareAndThenHelpsTheOthers) {
  SerialExecutor executor;
  const cpu::Workers workers({.threads = 3, .executor = &executor}, 1e9);
  std::vector<std::int64_t> taken;
  workers.run(7, [&](int worker, std::int64_t part) {
    EXPECT_EQ(worker, 2);
    taken.push_back(part);
  });
  EXPECT_EQ(taken, (std::vector<std::int64_t>{5, 6, 0, 1, 2, 3, 4}));
}

TEST(Workers, TakeEveryPartOnceOnThePool) {
  const cpu::Workers workers({.threads = 5}, 1e9);
  for (int parts = 0; parts < 200; ++parts) {
    std::vector<std::atomic<int>> calls(parts);
    workers.run(parts, [&](int /*worker*/, std::int64_t part) { ++calls[part]; });
    for (const std::atomic<int>& count : calls) ASSERT_EQ(count, 1) << parts << " parts";
  }
}

TEST(Workers, ThePoolGivesTheFirstTaskToItsCaller) {
  for (const int count : {1, 2, 4}) {
    std::thread::id first;
    cpu::default_pool(count).parallel_for(
        count,
        [](void* context, int index) {
          if (index == 0) *static_cast<std::thread::id*>(context) = std::this_thread::get_id();
        },
        &first);
    EXPECT_EQ(first, std::this_thread::get_id());
  }
}

TEST(Workers, BriefWorkTakesOnlyThreadsThatAreAwake) {
  SerialExecutor executor;
  const auto count_for = [&](double nanoseconds) {
    return cpu::Workers::for_free_parts({.threads = 3, .executor = &executor}, nanoseconds)
        .at_hand()
        .count();
  };
  EXPECT_EQ(count_for(50'000), 1);
  EXPECT_EQ(count_for(100'000), 2);
  executor.awake = true;
  EXPECT_EQ(count_for(50'000), 3);
  EXPECT_EQ(count_for(100'000), 3);
  EXPECT_EQ(count_for(1'000), 1);
}

// A prepared call has one schedule and one workspace, however many threads then take part.
TEST(Workers, APreparedSegmentCallGivesTheSameBitsAwakeOrNot) {
  std::mt19937_64 random(1);
  int joined = 0;
  for (int round = 0; round < 90; ++round) {
    const Op op = std::array{Op::add, Op::max, Op::mean, Op::argmax, Op::var}[round % 5];
    const std::int64_t width = std::array{1, 6, 200}[round % 3];
    const auto steps = static_cast<std::int64_t>(40'000 + random() % 200'000) / (width + 3);
    const std::int64_t segments = std::array{3, 40, 500}[random() % 3];
    std::vector<std::int32_t> ids(steps);
    for (std::int32_t& id : ids) id = static_cast<std::int32_t>(random() % segments);
    if (round % 2 == 0) std::ranges::sort(ids);
    std::vector<float> values(steps * width);
    for (float& value : values) value = static_cast<float>(random() % 10'000) / 7;
    const View data(values.data(), DType::float32, {steps, width});
    const DType dtype = op == Op::argmax ? DType::int64 : DType::float32;
    std::vector<std::int64_t> expected(segments * width);
    std::vector<std::int64_t> actual(expected.size());
    segment_reduce({expected.data(), dtype, {segments, width}}, data, ids, op,
                   {.backend = Backend::reference});

    SerialExecutor executor;
    Routine routine = prepare_segment_reduce({actual.data(), dtype, {segments, width}}, data, ids,
                                             op, {.threads = 3, .executor = &executor});
    std::vector<std::byte> workspace(routine.workspace_size());
    const auto loops_if = [&](bool awake) {
      executor.awake = awake;
      executor.loops = 0;
      std::ranges::fill(actual, 0);
      routine.run(workspace);
      EXPECT_TRUE(actual == expected) << "round " << round << ", awake " << awake;
      return executor.loops;
    };
    joined += loops_if(false) < loops_if(true) ? 1 : 0;
  }
  EXPECT_GE(joined, 20);
}

}  // namespace
}  // namespace strew::testing
