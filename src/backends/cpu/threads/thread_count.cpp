#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "strew/runtime.hpp"

namespace strew {
namespace {

std::atomic<int> chosen_threads{0};

// 0 unless the variable begins with a positive number. OMP_NUM_THREADS may hold a list.
int threads_named_by(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return 0;
  text += std::strspn(text, " \t");
  int threads = 0;
  std::from_chars(text, text + std::strlen(text), threads);
  return std::max(threads, 0);
}

int usable_cores() {
  std::int64_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
  // A container's quota; the file says "max" where there is none.
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, ceil_div(quota, period));
  }
#endif
  return static_cast<int>(std::max<std::int64_t>(cores, 1));
}

}  // namespace

int get_num_threads() {
  int threads = chosen_threads.load(std::memory_order_relaxed);
  if (threads > 0) return threads;
  int initial = threads_named_by("STREW_NUM_THREADS");
  if (initial == 0) initial = threads_named_by("OMP_NUM_THREADS");
  if (initial == 0) initial = usable_cores();
  return chosen_threads.compare_exchange_strong(threads, initial) ? initial : threads;
}

void set_num_threads(int threads) {
  if (threads < 1) fail_value("set_num_threads: threads is ", threads, ", but must be positive");
  chosen_threads.store(threads, std::memory_order_relaxed);
}

}  // namespace strew
