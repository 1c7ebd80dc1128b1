#pragma once

#include <atomic>

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/segments/kernels.hpp"
#include "backends/cpu/segments/layout.hpp"
#include "backends/cpu/segments/recipe.hpp"

namespace strew::cpu::segments {

/// The most elements that a map takes at once, and the most columns of a `Window`.
inline constexpr std::int64_t kBlockElements = 2048;

/// What the threads of one run share.
struct Context {
  const Problem& problem;
  const Layout& layout;
  const Recipe& recipe;
  const SegmentKernels& kernels;
  const Kernels& index_kernels;
  Counters* counters;
  /// The data fits a core's cache, so that prefetching it would only cost time.
  bool data_is_near;
  /// Set by whoever meets an id that is refused. Nothing has then been written.
  mutable std::atomic<bool> refused{false};
  /// See `TermFolds`.
  mutable std::atomic<bool> met_identity{false};

  void count(std::atomic<std::int64_t> Counters::* counter, std::int64_t amount) const {
    if (counters != nullptr) (counters->*counter).fetch_add(amount, std::memory_order_relaxed);
  }
};

/// The steps in the order of their segments: segment s has `order[offsets[s]]` and those after it,
/// up to `order[offsets[s + 1]]`.
struct Groups {
  const std::int64_t* offsets;
  /// Null if the steps are in that order already.
  const std::uint32_t* order = nullptr;
};

/// Some steps: those listed, or else consecutive ones.
struct StepList {
  const std::uint32_t* listed;
  std::int64_t first;
  std::int64_t count;

  [[nodiscard]] StepList part(Range some) const {
    return {listed != nullptr ? listed + some.begin : nullptr, first + some.begin, some.size()};
  }
};

inline StepList consecutive(Range steps) { return {nullptr, steps.begin, steps.size()}; }

}  // namespace strew::cpu::segments
