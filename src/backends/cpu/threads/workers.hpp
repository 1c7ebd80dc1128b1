#pragma once

#include <cstdint>

#include "base/function_ref.hpp"
#include "strew/options.hpp"

namespace strew::cpu {

/// Spare parts let a thread that starts late, runs slowly or draws more work take fewer.
inline constexpr std::int64_t kPartsPerThread = 4;

/// The threads that one call uses: the caller's executor, or strew's pool.
class Workers {
 public:
  /// The calling thread alone.
  Workers() = default;

  /// Takes as many of the threads that `options` allows as `nanoseconds` of serial work can keep
  /// busy, and no more than `most`.
  Workers(const Options& options, double nanoseconds, std::int64_t most = kMostThreads);

  /// For work that is no greater in parts than as a whole. It also counts threads that help only
  /// if they are awake, so each run should go through `at_hand`.
  static Workers for_free_parts(const Options& options, double nanoseconds,
                                std::int64_t most = kMostThreads);

  [[nodiscard]] int count() const { return count_; }
  /// The threads that take part even if they have to be woken.
  [[nodiscard]] int worth_waking() const { return worth_waking_; }
  /// All the threads if they are awake now, and else only the ones worth waking.
  [[nodiscard]] Workers at_hand() const;

  /// Starts the threads, so that `run` need not allocate.
  void start() const;

  /// Calls `task(worker, part)` once for each part, in IEEE's default floating-point mode. No two
  /// tasks with the same `worker`, which is below `count()`, run at once. Tasks must not throw.
  void run(std::int64_t parts, FunctionRef<void(int, std::int64_t)> task) const;

 private:
  static constexpr int kMostThreads = 1024;

  [[nodiscard]] Executor& executor() const;

  Executor* executor_ = nullptr;
  int count_ = 1;
  int worth_waking_ = 1;
};

}  // namespace strew::cpu
