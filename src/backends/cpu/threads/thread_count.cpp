#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/system.hpp"
#include "base/fail.hpp"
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

}  // namespace

int get_num_threads() {
  int threads = chosen_threads.load(std::memory_order_relaxed);
  if (threads > 0) return threads;
  int initial = threads_named_by("STREW_NUM_THREADS");
  if (initial == 0) initial = threads_named_by("OMP_NUM_THREADS");
  if (initial == 0) initial = std::max(static_cast<int>(cpu::reported_cores()), 1);
  return chosen_threads.compare_exchange_strong(threads, initial) ? initial : threads;
}

void set_num_threads(int threads) {
  if (threads < 1) fail_value("set_num_threads: threads is ", threads, ", but must be positive");
  chosen_threads.store(threads, std::memory_order_relaxed);
}

}  // namespace strew
