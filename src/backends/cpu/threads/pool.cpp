#include "backends/cpu/threads/pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "backends/cpu/threads/lasting_thread.hpp"
#include "base/fork.hpp"

namespace strew::cpu {
namespace {

// Long enough to bridge the phases of one call, short enough not to starve a host's own pool.
constexpr std::chrono::microseconds kSpinTime{100};
// How often in a row `is_awake` says no. One call of several stages asks less often.
constexpr int kBurstToWake = 8;

template <class Condition>
bool spin_until(Condition holds) {
  if (holds()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (holds()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");  // `yield` does nothing on most cores
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Serves one caller at a time, who works too. A caller that finds it busy runs its tasks alone, so
// nested and concurrent calls never wait. A pool is never destroyed, and its threads never joined.
class Pool final : public Executor {
 public:
  [[nodiscard]] int concurrency() const override { return helpers_ + 1; }

  void parallel_for(int count, Task task, void* context) noexcept override {
    if (count < 2 || busy_.exchange(true, std::memory_order_acquire)) {
      for (int i = 0; i < count; ++i) task(context, i);
      return;
    }
    task_ = task;
    context_ = context;
    unfinished_ = count - 1;
    unclaimed_ = count - 1;
    wake(count - 1);
    // The caller takes the first task, as in OpenMP, and so meets the same data in each loop.
    task(context, 0);
    run_unclaimed();
    if (!spin_until([this] { return unfinished_ == 0; })) {
      std::unique_lock lock(mutex_);
      finished_.wait(lock, [this] { return unfinished_ == 0; });
    }
    busy_.store(false, std::memory_order_release);
  }

  // In a burst of brief calls, waking the threads once serves all that follow.
  [[nodiscard]] bool is_awake() noexcept override {
    if (sleepers_ < helpers_) return true;
    const auto now = std::chrono::steady_clock::now();
    if (now - last_asked_.exchange(now) > kSpinTime) burst_ = 0;
    return ++burst_ > kBurstToWake;
  }

  void grow_to(int threads) {
    if (concurrency() >= threads) return;
    const std::lock_guard lock(mutex_);
    try {
      for (; concurrency() < threads; ++helpers_) start_lasting_thread([this] { serve(); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
  }

 private:
  void wake(int wanted) {
    if (sleepers_ == 0) return;
    {
      const std::lock_guard lock(mutex_);
    }  // one about to sleep has now either slept or seen work
    if (wanted >= helpers_) return work_.notify_all();
    for (int i = 0; i < wanted; ++i) work_.notify_one();
  }

  // A claim keeps the call from finishing, so `task_` and `context_` hold still after it.
  void run_unclaimed() {
    int left = unclaimed_;
    while (left > 0) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      task_(context_, left);
      if (--unfinished_ == 0) {
        {
          const std::lock_guard lock(mutex_);
        }
        finished_.notify_one();
      }
      left = unclaimed_;
    }
  }

  [[noreturn]] void serve() {
    const auto has_work = [this] { return unclaimed_ > 0; };
    for (;;) {
      run_unclaimed();
      if (spin_until(has_work)) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (!has_work()) work_.wait(lock);
      --sleepers_;
    }
  }

  std::atomic<bool> busy_{false};
  std::atomic<int> helpers_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<int> unclaimed_{0};
  std::atomic<int> unfinished_{0};
  std::atomic<int> burst_{0};
  std::atomic<std::chrono::steady_clock::time_point> last_asked_;
  Task task_ = nullptr;
  void* context_ = nullptr;
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable finished_;
};

// Made as the library loads, so that no fork can come in the midst of that. A forked child has none
// of the threads and perhaps a held lock, so it starts afresh.
Pool* const pool = [] {
  alignas(Pool) static std::byte storage[sizeof(Pool)];
  run_in_forked_children([] { new (storage) Pool; });
  return new (storage) Pool;
}();

}  // namespace

Executor& default_pool(int threads) {
  pool->grow_to(threads);
  return *pool;
}

}  // namespace strew::cpu
