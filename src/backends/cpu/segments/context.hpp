#pragma once

#include <atomic>

#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/segments/layout.hpp"
#include "backends/cpu/segments/recipe.hpp"
#include "base/layout.hpp"

namespace strew::cpu::segments {

/// The most elements that a map takes at once, and the most columns of a `Window`.
inline constexpr std::int64_t kBlockElements = 2048;

/// The end of a run cannot be predicted. On rows this narrow, that costs more than it does to fold
/// the terms of a shorter run than this one by one into memory.
inline constexpr std::int64_t kNarrowColumns = 8;
inline constexpr std::int64_t kShortRun = 4;

/// What the threads of one run share.
struct Context {
  const Problem& problem;
  const Layout& layout;
  const Recipe& recipe;
  const Kernels& all_kernels;
  Counters* counters;
  /// The data fits a core's cache, so that prefetching it would only cost time.
  bool data_is_near;
  /// The same of a table of doubles that a softmax looks up.
  bool entries_are_near;
  /// Set by whoever meets an id that is refused. Nothing has then been written.
  mutable std::atomic<bool> refused{false};
  /// See `TermFolds`.
  mutable std::atomic<bool> met_identity{false};

  [[nodiscard]] const SegmentKernels& kernels() const { return *all_kernels.segments; }
  [[nodiscard]] IdSource ids() const {
    const Component& ids = problem.components[0];
    return {bytes_of(ids.index), layout.id_stride, layout.steps, ids.rule,
            all_kernels,         counters,         refused};
  }
};

}  // namespace strew::cpu::segments
