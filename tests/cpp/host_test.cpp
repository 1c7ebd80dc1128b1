#include <gtest/gtest.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "backends/cpu/threads/pool.hpp"
#include "support/joining_thread.hpp"
#include "support/odd_float_mode.hpp"
#include "support/process.hpp"
#include "support/random_case.hpp"

// What the program around the library may do: threads, pools, fork, exit and float modes.

namespace strew::testing {
namespace {

using test_process::holds_in_child;
using test_process::JoiningThread;
using test_process::thread_count;

// Whether a seeded case on three threads, called in `float_mode`, gives the reference's bits.
bool is_right(std::uint64_t seed, Executor* executor = nullptr, int float_mode = 0) {
  constexpr std::int64_t kElements = 400;
  const auto generate = seed % 3 == 0 ? random_exact_sum : random_case;
  Case expected = generate(seed, kElements);
  Case actual = generate(seed, kElements);
  expected.request.options.backend = Backend::reference;
  const auto refusal = run_or_refusal(expected.request);
  Options& options = actual.request.options;
  options.threads = 3;
  options.executor = executor;
  options.tuning = {.strategy = static_cast<Strategy>(seed % 8), .eager_threads = true};
  {
    const OddFloatMode mode(float_mode);
    if (run_or_refusal(actual.request) != refusal || !mode.still_holds()) return false;
  }
  return !difference(expected, actual);
}

bool are_right(std::uint64_t first, std::uint64_t count, Executor* executor = nullptr) {
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    if (!is_right(seed, executor)) return false;
  }
  return true;
}

// Like TBB's: a thread that waits for its tasks runs whatever is queued, other calls included.
class HostPool final : public Executor {
 public:
  explicit HostPool(int float_mode = 0) {
    for (int i = 0; i < 3; ++i) {
      threads_.emplace_back([this, float_mode] {
        const OddFloatMode mode(float_mode);
        work_until([this] { return closed_; });
        EXPECT_TRUE(mode.still_holds());
      });
    }
  }

  ~HostPool() override {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  [[nodiscard]] int concurrency() const override { return 4; }

  void parallel_for(int count, Task task, void* context) noexcept override {
    int unfinished = count;
    for (int i = 0; i < count; ++i) {
      const std::lock_guard lock(mutex_);
      queue_.emplace_back([=, this, &unfinished] {
        task(context, i);
        const std::lock_guard finishing(mutex_);
        --unfinished;
        changed_.notify_all();
      });
      changed_.notify_all();
    }
    work_until([&] { return unfinished == 0; });
  }

 private:
  void work_until(const std::function<bool()>& done) {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return done() || !queue_.empty(); });
      if (done()) return;
      const std::function<void()> job = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  bool closed_ = false;
  std::deque<JoiningThread> threads_;
};

template <class Body>
void for_each_task(Executor& executor, int count, Body body) {
  executor.parallel_for(
      count, [](void* context, int index) { (*static_cast<Body*>(context))(index); }, &body);
}

// Keeps a thread inside the library for as long as it lives.
class Bystander {
 public:
  Bystander() { started_.wait(false); }
  ~Bystander() { stopped_ = true; }

 private:
  std::atomic<bool> started_ = false;
  std::atomic<bool> stopped_ = false;
  JoiningThread thread_{[this] {
    std::vector<float> sums(64);
    const std::vector<float> ones(1024, 1);
    const std::vector<std::int32_t> ids(1024, 5);
    while (!stopped_) {
      segment_reduce(sums, ones, ids, Op::add, {.threads = 3, .tuning = {.eager_threads = true}});
      if (sums[5] != 1024) std::abort();
      started_ = true;
      started_.notify_one();
    }
  }};
};

TEST(Host, ManyThreadsMayMakeTheirFirstCallsAtOnce) {
  std::vector<JoiningThread> callers;
  callers.reserve(8);
  for (int i = 0; i < 8; ++i) callers.emplace_back([i] { EXPECT_TRUE(are_right(100 * i, 24)); });
}

TEST(Host, ThreadsMayShareAPlanAndCallsMayNestInSegmentFunctions) {
  std::vector<std::int32_t> ids(2000);
  std::vector<float> data(ids.size());
  for (int i = 0; i < std::ssize(ids); ++i) {
    ids[i] = i * i % 37;
    data[i] = static_cast<float>(i % 101) / 7;
  }
  std::vector<float> expected(data.size());
  segment_softmax(expected, data, ids, 37, {.backend = Backend::reference});
  const Plan plan(ids, 37);
  HostPool pool;
  for_each_task(pool, 12, [&](int task) {
    const Options options{.executor = &pool, .tuning = {.eager_threads = true}};
    std::vector<float> out(data.size());
    if (task % 2 == 0) {
      Routine routine = prepare_segment_softmax(out, data, plan, 37, options);
      std::vector<std::byte> workspace(routine.workspace_size());
      routine.run(workspace);
    } else {
      segment_softmax(out, data, plan, 37, options);
    }
    EXPECT_EQ(out, expected);
  });
}

TEST(Host, ATaskOfAPoolMayCallWithThatPoolOrAnother) {
  HostPool host;
  for (Executor* outer : {static_cast<Executor*>(&host), &cpu::default_pool(3)}) {
    for (Executor* lent : {static_cast<Executor*>(&host), static_cast<Executor*>(nullptr)}) {
      for_each_task(*outer, 6, [=](int task) { EXPECT_TRUE(are_right(100 * task, 8, lent)); });
    }
  }
}

TEST(Host, AForkedChildAndItsChildGetThreadsOfTheirOwn) {
  ASSERT_TRUE(are_right(0, 8));
  // A child that still counted on its parent's threads would get the bits too, but alone.
  const auto works_on_threads = [] {
    const long before = thread_count();
    return are_right(0, 8) && thread_count() >= before + 2;
  };
  EXPECT_TRUE(
      holds_in_child([&] { return works_on_threads() && holds_in_child(works_on_threads); }));
  EXPECT_TRUE(are_right(0, 8));
}

TEST(Host, AThreadMayForkWhileAnotherIsInsideACall) {
  const Bystander bystander;
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(holds_in_child([i] { return are_right(4 * i, 4); }));
}

TEST(Host, AProcessMayExitWithThePoolAtWorkAndCallFromItsExitHandlers) {
  EXPECT_TRUE(holds_in_child([]() -> bool {
    // Registered first, so it runs after the destructor of anything that the calls below create.
    std::atexit([] {
      if (!are_right(0, 8)) _exit(1);
    });
    static Bystander* volatile never_stopped = nullptr;
    never_stopped = new Bystander;
    std::exit(never_stopped != nullptr && are_right(8, 8) ? 0 : 1);
  }));
}

TEST(Host, NoThreadsFloatModeChangesAResultOrIsChanged) {
  for (int mode = 1; mode < OddFloatMode::kCount; ++mode) {
    HostPool host(mode);
    for (std::uint64_t seed = 100 * mode; seed < 100U * mode + 48; ++seed) {
      ASSERT_TRUE(is_right(seed, seed % 5 == 0 ? &host : nullptr, mode)) << seed;
    }
  }
}

TEST(Host, TheFloatModeTestsWouldSeeAFlushOrAnotherRounding) {
  const volatile float tiny = 1e-39F;
  for (int number = 0; number < OddFloatMode::kCount; ++number) {
    volatile float doubled = 0;
    volatile float above = 0;
    volatile float below = 0;
    {
      const OddFloatMode mode(number);
      const volatile float small = 1e-9F;
      doubled = tiny + tiny;
      above = 1 + small;
      below = 1 - small;
    }
    EXPECT_EQ(doubled == 0, number >= 4);
    EXPECT_EQ(above == below, number % 4 == 0);
  }
}

TEST(Host, ASubnormalIndexIsRefusedInTheSameWordsInEveryFloatMode) {
  std::vector<float> x{1, 2};
  const std::vector<float> index{1e-40F};
  const Request request{.row = &find_operator("tenferro.scatter"),
                        .out = x,
                        .x = x,
                        .indices = index,
                        .updates = index,
                        .dims = {{}, {0}, {0}, 1}};
  const auto expected = run_or_refusal(request);
  ASSERT_TRUE(expected);
  for (int number = 1; number < OddFloatMode::kCount; ++number) {
    const OddFloatMode mode(number);
    EXPECT_EQ(run_or_refusal(request), expected) << number;
    EXPECT_THROW(static_cast<void>(Call(request).explain()), Error) << number;
  }
}

}  // namespace
}  // namespace strew::testing
