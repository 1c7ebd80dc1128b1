#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "backends/cuda/pipeline/run_context.hpp"
#include "backends/cuda/strategies/limits.hpp"
#include "lowering/loop_nest.hpp"

namespace strew::cuda {

/// What the planner knows of a call.
struct CallTraits {
  const Problem& problem;
  const LoopNest& nest;
  const Limits& limits;
  std::size_t scratch_limit;
};

/// One strategy, fitted to one problem with at least one value. It refers to the problem and its
/// nest.
class Method {
 public:
  explicit Method(const CallTraits& call) : problem_(call.problem), nest_(call.nest) {}
  virtual ~Method() = default;

  [[nodiscard]] virtual std::string_view strategy() const = 0;
  /// In the terms of `Explanation::kernel`.
  [[nodiscard]] virtual std::string_view kernel() const = 0;
  [[nodiscard]] virtual std::size_t scratch_bytes() const = 0;
  virtual void run(RunContext& context) const = 0;
  /// As `Job::group`.
  [[nodiscard]] virtual std::unique_ptr<const Grouping> group(RunContext& /*context*/) const {
    return nullptr;
  }

 protected:
  const Problem& problem_;
  const LoopNest& nest_;
};

// Cheapest first. Each gives null for a problem that it cannot serve, but the last serves any.

/// One launch, where order cannot show: gathers, sets whose steps share no element, and integer
/// atomics.
std::unique_ptr<Method> plan_direct(const CallTraits& call);

/// Folds the runs that a plan has kept.
std::unique_ptr<Method> plan_from_plan(const CallTraits& call);

/// For `set`: finds each row's last writer, and copies only those.
std::unique_ptr<Method> plan_last_writer(const CallTraits& call);

/// Sorts the steps by dst row, stably, and folds each run in order.
std::unique_ptr<Method> plan_sort(const CallTraits& call);

}  // namespace strew::cuda
