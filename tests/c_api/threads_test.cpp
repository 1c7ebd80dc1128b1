#include <algorithm>

#include "../cpp/support/joining_thread.hpp"
#include "support.hpp"

namespace strew::c_test {
namespace {

using test_process::JoiningThread;

// `pool` is the largest count so far.
void last_to_first(void* pool, std::int32_t count, strew_task task, void* context) {
  auto& widest = *static_cast<std::int32_t*>(pool);
  widest = std::max(widest, count);
  while (count > 0) task(context, --count);
}

void thread_per_task(void* pool, std::int32_t count, strew_task task, void* context) {
  auto& widest = *static_cast<std::int32_t*>(pool);
  widest = std::max(widest, count);
  std::vector<JoiningThread> threads;
  threads.reserve(count);
  for (std::int32_t i = 0; i < count; ++i) threads.emplace_back([=] { task(context, i); });
}

class CThreads : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(ok(strew_get_num_threads(&before))); }
  void TearDown() override { ASSERT_TRUE(ok(strew_set_num_threads(before))); }

  LargeScatter scatter{2000, 128, 40'000};
  std::int32_t before = 0;
};

TEST_F(CThreads, TheCallersLoopGivesTheSerialBitsInAnyOrder) {
  for (const strew_parallel_for loop : {last_to_first, thread_per_task}) {
    std::int32_t widest = 0;
    scatter.options.threads = 3;
    scatter.options.parallel_for = loop;
    scatter.options.pool = &widest;
    const Prepared call(scatter.request());
    std::ranges::fill(scatter.out.values, 0);
    ASSERT_TRUE(ok(call.execute()));
    EXPECT_TRUE(scatter.out.values == scatter.expected);
    EXPECT_GT(widest, 1);
    EXPECT_EQ(call.explain().threads, 3);
  }
}

TEST_F(CThreads, TheDefaultCountIsTheLibrarys) {
  ASSERT_TRUE(ok(strew_set_num_threads(3)));
  EXPECT_TRUE(refused(strew_set_num_threads(-1), STREW_ERROR_VALUE, "threads"));
  std::int32_t threads = 0;
  ASSERT_TRUE(ok(strew_get_num_threads(&threads)));
  EXPECT_EQ(threads, 3);
  EXPECT_EQ(Prepared(scatter.request()).explain().threads, 3);

  scatter.options.parallel_for = last_to_first;
  scatter.options.pool = &threads;
  EXPECT_EQ(Prepared(scatter.request()).explain().threads, 3);
  scatter.options.backend = STREW_BACKEND_REFERENCE;
  EXPECT_STREQ(Prepared(scatter.request()).explain().backend, "reference");
}

TEST_F(CThreads, CallsMayComeFromManyThreadsAtOnce) {
  scatter.options.threads = 2;
  std::vector<JoiningThread> callers;
  callers.reserve(3);
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([this] {
      Floats out = unwritten(scatter.x.shape);
      strew_request request = scatter.request();
      request.out = out;
      EXPECT_TRUE(ok(strew_run(&request)));
      EXPECT_TRUE(out.values == scatter.expected);
    });
  }
}

}  // namespace
}  // namespace strew::c_test
