#include "backends/cpu/threads/workers.hpp"

#include <algorithm>
#include <atomic>

#include "backends/cpu/threads/pool.hpp"
#include "base/execution_options.hpp"
#include "base/float_mode.hpp"

namespace strew::cpu {
namespace {

// About what it takes to wake a thread and warm its cache.
constexpr double kLeastNanosecondsPerThread = 40'000;

}  // namespace

Workers::Workers(const Options& options, double nanoseconds, std::int64_t most)
    : executor_(options.executor) {
  auto useful = static_cast<double>(std::min<std::int64_t>(most, kMostThreads));
  if (!options.tuning.eager_threads)
    useful = std::min(useful, nanoseconds / kLeastNanosecondsPerThread);
  if (useful < 2) return;
  count_ = std::clamp(allowed_threads(options), 1, static_cast<int>(useful));
}

void Workers::start() const {
  if (count_ > 1 && executor_ == nullptr) default_pool(count_);
}

void Workers::run(std::int64_t parts, FunctionRef<void(int, std::int64_t)> task) const {
  const auto workers = static_cast<int>(std::min<std::int64_t>(count_, parts));
  if (workers <= 1) {
    const DefaultFloatMode mode;
    for (std::int64_t part = 0; part < parts; ++part) task(0, part);
    return;
  }
  std::atomic<std::int64_t> next{0};
  auto claim_parts = [&](int worker) {
    const DefaultFloatMode mode;
    for (std::int64_t part = next++; part < parts; part = next++) task(worker, part);
  };
  Executor& executor = executor_ != nullptr ? *executor_ : default_pool(count_);
  executor.parallel_for(
      workers,
      [](void* context, int worker) { (*static_cast<decltype(claim_parts)*>(context))(worker); },
      &claim_parts);
}

}  // namespace strew::cpu
