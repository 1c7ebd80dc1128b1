#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "backends/cpu/kernels/prefetch.hpp"
#include "backends/cpu/threads/workers.hpp"
#include "lowering/loop_nest.hpp"
#include "strew/detail/tuning.hpp"

namespace strew::cpu {

/// Steps are resolved this many at a time, so that their dst rows stay in the first-level cache.
inline constexpr std::int64_t kBlockSteps = 512;

/// A shorter stretch of steps does not repay a kernel call of its own.
inline constexpr std::int64_t kShortestStream = 32;

/// Whether the steps of each dst row come one after another, as a *run*.
constexpr bool has_runs(Strategy strategy) {
  return strategy == Strategy::sort || strategy == Strategy::planned;
}

/// Whether all elements of `view` are one in memory.
inline bool is_constant(const View& view) {
  return std::ranges::all_of(view.strides, [](std::int64_t stride) { return stride == 0; });
}

/// What `Strategy::split` cuts.
enum class SplitAxis : std::uint8_t {
  batch,  ///< the leading step axes that have no order
  lanes,  ///< the innermost step axis, where it has no order
  outer_window,
  columns,
};

/// How the output survives an index that is refused.
enum class Guard : std::uint8_t {
  none,         ///< nothing is written before every index is read, or nothing need survive
  check_first,  ///< a pass over the indices alone
  undo,         ///< a copy of the output, which is small beside the indices
};

/// A *tile* holds one worker's running values: `slots` dst rows, each with a part of the window.
struct TileShape {
  std::int64_t slots = 0;
  std::int64_t outer_size = 0;
  std::int64_t columns = 0;
};

/// How the steps fall on a large target.
enum class IndexDistribution : std::uint8_t {
  random,
  clustered,  ///< most near another, as sorted and skewed ones do
  confined,   ///< nearly all on a part that fits the cache
};

/// Every decision about one problem, made from shapes and strides alone.
///
/// Adding 10 million floats into a million on 8 threads gives `Strategy::partition`, with 489
/// buckets of 2048 dst rows (`bucket_shift` 11). Each step becomes a *record*, one word with its
/// dst row and its value, in its bucket; a thread then applies a whole bucket within its cache.
struct Schedule {
  /// `problem.values` must not be empty.
  Schedule(const Problem& problem, const Options& options,
           IndexDistribution assumed = IndexDistribution::random);

  LoopNest nest;
  IndexDistribution distribution;
  Strategy strategy = Strategy::split;
  Workers workers;
  Guard guard = Guard::none;
  /// The strategy is best only for random indices, and the call is long enough to sample them.
  bool counts_on_distribution = false;

  bool prefetch_target = false;
  bool prefetch_values = false;
  /// See `Rows::bypasses_cache`.
  bool bypasses_cache = false;
  /// Window rows that take a block of steps together; the steps are replayed for the next ones.
  std::int64_t outer_per_pass = 1;
  /// One kernel call takes all the window rows along the outer window's finest axis.
  bool kernel_walks_outer_window = false;
  /// The rows suit `FoldKernels::fold_runs`.
  bool contiguous_rows = false;
  /// No slots where the reduction is stateless.
  TileShape tile;

  // Strategy::split
  SplitAxis split_axis = SplitAxis::batch;
  std::int64_t parts = 1;
  /// Steps go to a `StreamKernel` where they can, one window row at a time.
  bool streams = false;
  bool prefetch_stream = false;
  Level target_level = Level::core_cache;

  // Strategy::partition and Strategy::sort
  /// A record holds a dst row above this many bits of src row.
  int src_row_bits = 0;
  /// Dst rows that differ only below this bit share a bucket.
  int bucket_shift = 0;
  std::int64_t buckets = 0;
  /// The most steps partitioned at once: a *slab*. See `slabs.cpp`.
  std::int64_t slab_steps = 0;
  /// Each bucket, or part of the sorted steps, copies its rows of `x` just before it updates them.
  bool fuses_copy = false;
  /// A record holds the step's one small value in place of its src row.
  bool carries_values = false;
  /// Sort and planned: the pieces into which the sorted steps are cut.
  std::int64_t sorted_parts = 1;

  // Strategy::last_writer
  std::int64_t tables = 0;
};

/// How the leading step axes that have no order divide the steps and the dst rows.
struct Batch {
  int axes = 0;
  std::int64_t entries = 1;
  std::int64_t steps_per_entry = 1;
  /// The dst rows of one entry lie within this many consecutive ones.
  std::int64_t dst_rows_per_entry = 1;

  explicit Batch(const LoopNest& nest);
};

}  // namespace strew::cpu
