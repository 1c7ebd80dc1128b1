#pragma once

#include <bit>
#include <cstdint>

#include "backends/cpu/schedule/schedule.hpp"

namespace strew::cpu {

/// Fewer steps do not repay a look at their distribution.
inline constexpr std::int64_t kLeastSampledSteps = 1 << 15;

/// The bits that the numbers below `count` need.
inline int bits_for(std::int64_t count) {
  return std::bit_width(static_cast<std::uint64_t>(count - 1));
}

struct Split {
  SplitAxis axis;
  std::int64_t most_parts;
};

/// What the planner knows of a call and the machine, and what its limits leave each strategy.
struct CallTraits {
  /// Partitioning into more buckets than this overflows the first-level cache and the TLB.
  static constexpr int kMostBucketBits = 9;

  /// Leaves `threads` at 1.
  CallTraits(const Problem& planned, const Options& given, const Schedule& schedule);

  const Problem& problem;
  const Options& options;
  const LoopNest& nest;
  const Batch batch;
  const IndexDistribution distribution;
  const bool stateless;
  /// The updates are read through a row index: in no order, and never straight by a kernel.
  const bool indirect;
  const std::int64_t steps;
  const std::int64_t outer_size;
  std::int64_t threads = 1;

  // In bytes.
  const std::int64_t element;
  const std::int64_t row;
  const std::int64_t window;
  const std::int64_t cache;
  const std::int64_t shared_cache;
  const std::int64_t limit;
  /// The span of the target that one batch entry's steps may touch, for one window row.
  const std::int64_t reach;

  /// As many threads as the work can keep busy.
  [[nodiscard]] Workers workers(std::int64_t most = INT64_MAX) const;

  /// Whether each window row lies apart from the others in the target, not between them.
  [[nodiscard]] bool outer_window_is_coarse() const;
  /// Whether a random access to the target costs too little to be worth hiding.
  [[nodiscard]] bool target_is_near() const;
  /// Whether each step is likely to wait for memory.
  [[nodiscard]] bool target_is_cold() const;
  /// Whether the rows are single elements of a cold target, so that a stream, which does not
  /// prefetch its target, would wait for each.
  [[nodiscard]] bool elements_wait_for_memory() const;
  [[nodiscard]] bool values_exceed_cache() const;
  /// Whether a record should hold the step's value, which it would cost a miss to fetch.
  [[nodiscard]] bool can_carry_values() const;
  /// Whether `out` starts as a copy of `x` and its dst rows cover it in order, so that a range of
  /// them can be copied just before it is updated.
  [[nodiscard]] bool dst_rows_tile_a_copy() const;

  /// The first axis that divides well among the threads, or else the one that divides best.
  [[nodiscard]] Split best_split() const;
  [[nodiscard]] bool divides_well(Split split) const;

  [[nodiscard]] std::int64_t most_tables() const;
  [[nodiscard]] std::int64_t slab_steps(Strategy strategy) const;
  [[nodiscard]] int bucket_bits() const;
  [[nodiscard]] std::int64_t tile_bytes(Strategy strategy) const;
  [[nodiscard]] std::int64_t tile_columns() const;
};

}  // namespace strew::cpu
