#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/launchers.hpp"

namespace strew::cuda {

inline constexpr std::uint32_t kNoLongRuns = UINT32_MAX;

/// Where the planner changes method. Tests move these to reach every path with small tensors; no
/// setting changes a result.
struct Limits {
  bool use_atomics = true;
  /// `set` finds last writers if their table takes at most this many entries a step.
  std::int64_t table_entries_per_step = 4;
  /// ... or at most this many in all, which is too few to matter.
  std::int64_t free_table_entries = 1 << 20;
  /// The most steps that one block sorts; at most `kBlockSortSteps`.
  std::int64_t block_steps = kBlockSortSteps;
  /// Runs from this length on are staged through shared memory. 0 leaves it to the size of the
  /// call.
  std::int64_t long_run = 0;
  /// Dst rows and src rows above this are not sorted as 32-bit words.
  std::int64_t largest_word = UINT32_MAX;
  /// Running values are not carried between slabs for the sake of a lower scratch limit than this.
  std::size_t least_scratch = 1 << 20;

  /// The length from which a run is long, among `steps` steps that each move `window_bytes`, or
  /// `kNoLongRuns` if even one of `longest` is not.
  [[nodiscard]] std::uint32_t long_run_among(std::int64_t steps, std::int64_t longest,
                                             std::int64_t window_bytes) const {
    // One thread folds a run at about 150 ns an update, in which time the whole GPU moves some
    // 400 kB. A run is long if it would outlast a quarter of the call, but staging never pays for
    // the shortest.
    constexpr std::int64_t kBytesPerLongRunStep = 1'600'000;
    constexpr std::int64_t kShortestLongRun = 128;
    // Sorting a step takes as long as moving this many bytes.
    constexpr std::int64_t kSortingBytes = 96;
    const std::int64_t bytes = steps * std::max(window_bytes, kSortingBytes);
    const std::int64_t length =
        long_run > 0 ? long_run : std::max(kShortestLongRun, bytes / kBytesPerLongRunStep);
    return length <= std::min(longest, steps) ? static_cast<std::uint32_t>(length) : kNoLongRuns;
  }
};

}  // namespace strew::cuda
