#include "backends/cpu/threads/workers.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "backends/cpu/range.hpp"
#include "backends/cpu/threads/pool.hpp"
#include "base/execution_options.hpp"
#include "base/float_mode.hpp"

namespace strew::cpu {
namespace {

// About what it takes to wake a thread and warm its cache.
constexpr double kNanosecondsToWake = 40'000;
// The same for one that is awake.
constexpr double kNanosecondsToJoin = 8'000;

int useful_threads(const Options& options, double repaid, std::int64_t most) {
  auto useful = static_cast<double>(most);
  if (!options.tuning.eager_threads) useful = std::min(useful, repaid);
  return useful < 2 ? 1 : std::clamp(allowed_threads(options), 1, static_cast<int>(useful));
}

}  // namespace

Workers::Workers(const Options& options, double nanoseconds, std::int64_t most)
    : executor_(options.executor),
      count_(useful_threads(options, nanoseconds / kNanosecondsToWake,
                            std::min<std::int64_t>(most, kMostThreads))),
      worth_waking_(count_) {}

Workers Workers::for_free_parts(const Options& options, double nanoseconds, std::int64_t most) {
  Workers workers(options, nanoseconds, most);
  workers.count_ = useful_threads(options, nanoseconds / kNanosecondsToJoin,
                                  std::min<std::int64_t>(most, kMostThreads));
  return workers;
}

Workers Workers::at_hand() const {
  Workers workers = *this;
  if (count_ > worth_waking_ && !executor().is_awake()) workers.count_ = worth_waking_;
  return workers;
}

Executor& Workers::executor() const {
  return executor_ != nullptr ? *executor_ : default_pool(count_);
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
  // Each worker begins with its own share of the parts, which its cache may hold from the last
  // phase or call, and then helps the others.
  const auto share = [&](int worker) { return Range{0, parts}.part(worker, workers); };
  std::array<std::atomic<std::int64_t>, kMostThreads> unclaimed;
  for (int worker = 0; worker < workers; ++worker) unclaimed[worker] = share(worker).begin;
  auto claim_parts = [&](int worker) {
    const DefaultFloatMode mode;
    for (int turn = 0; turn < workers; ++turn) {
      const int owner = (worker + turn) % workers;
      std::atomic<std::int64_t>& next = unclaimed[owner];
      for (const std::int64_t end = share(owner).end; next < end;) {
        if (const std::int64_t part = next++; part < end) task(worker, part);
      }
    }
  };
  executor().parallel_for(
      workers,
      [](void* context, int worker) { (*static_cast<decltype(claim_parts)*>(context))(worker); },
      &claim_parts);
}

}  // namespace strew::cpu
