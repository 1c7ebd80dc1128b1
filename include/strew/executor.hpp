#pragma once

#include "strew/detail/export.hpp"

namespace strew {

/// Lends a host's threads to strew, in place of its own pool.
class STREW_API Executor {
 public:
  using Task = void (*)(void* context, int index);

  virtual ~Executor() = default;

  /// The most tasks worth running at once.
  [[nodiscard]] virtual int concurrency() const = 0;

  /// Calls `task(context, i)` once for each i below `count`, and returns when all have returned.
  /// Tasks never throw or wait for each other, so any order on any threads is right.
  virtual void parallel_for(int count, Task task, void* context) noexcept = 0;

  /// Whether its threads would begin at once, as those that spin do. Only then is it given tasks
  /// that are too brief to repay waking a thread. Each run of a call may ask again.
  [[nodiscard]] virtual bool is_awake() noexcept { return false; }
};

}  // namespace strew
