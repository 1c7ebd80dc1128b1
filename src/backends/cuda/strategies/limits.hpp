#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/launchers.hpp"

namespace strew::cuda {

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
};

}  // namespace strew::cuda
