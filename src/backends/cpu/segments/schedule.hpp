#pragma once

#include <optional>

#include "backends/cpu/segments/context.hpp"
#include "backends/cpu/threads/workers.hpp"
#include "base/layout.hpp"

namespace strew::cpu::segments {

/// How the steps reach their segments, unless the ids turn out to be sorted.
enum class Method : std::uint8_t {
  offsets,  ///< in runs that the caller gives
  planned,  ///< in runs that a plan holds
  sort,     ///< in runs, after a counting sort
  windows,  ///< by id; each thread has whole windows
  shares,   ///< by id; each thread has whole tables, or a stretch of the steps if order is free
  scan,     ///< by id; each thread reads them all, and keeps its range of the segments
  by_step,  ///< the output has one row for each step, and each thread a stretch of those
};

/// What a sample of the ids says of their order.
enum class Order : std::uint8_t {
  unsorted,    ///< or of no interest
  short_runs,  ///< too short to repay finding where each begins
  long_runs,
};

/// Every decision about one problem, made from shapes and strides alone. Only `guess_order` reads
/// ids.
struct Schedule {
  /// False if it is plain that `of` would give nothing. It spares a small scatter the `Layout`.
  static bool may_pay(const Problem& problem, const Options& options);
  /// Nothing if the general strategies are faster, or the scratch limit is too low.
  static std::optional<Schedule> of(const Problem& problem, const Layout& layout,
                                    const Recipe& recipe, const SegmentKernels& kernels,
                                    const Options& options);

  [[nodiscard]] bool has_runs() const { return method <= Method::sort; }
  [[nodiscard]] Order guess_order(const Ids& ids) const;
  [[nodiscard]] Window window(const Layout& layout, std::int64_t number) const {
    const std::int64_t strips = ceil_div(layout.width, columns);
    const std::int64_t first = number % strips * columns;
    return {number / strips, {first, std::min(layout.width, first + columns)}};
  }

  Method method = Method::scan;
  Workers workers;
  /// Of the widest window.
  std::int64_t columns = 1;
  std::int64_t windows = 1;
  /// See `Context`.
  bool data_is_near = false;
  bool entries_are_near = false;

  /// Sorted ids are worth looking for, and there is room for their offsets.
  bool looks_for_runs = false;
  /// Runs up to this long are folded faster by id.
  std::int64_t short_run = 0;
  /// Even those are worth finding, since they divide the work among threads or batches.
  bool looks_for_short_runs = false;
  /// With runs: the most segments in a batch, and the steps after which it takes no more.
  std::int64_t batch_slots = 1;
  std::int64_t batch_steps = 1;
  /// With runs, the result is one that `write_means` gives.
  bool writes_means = false;
  /// The stretches of the steps that a sort counts apart.
  std::int64_t chunks = 0;

  /// By id: the segments that one pass over the steps takes, and the sets of tables for them.
  std::int64_t pass_slots = 0;
  std::int64_t copies = 0;
  /// The threads that divide one set among them.
  std::int64_t owners = 1;
  /// A thread's part of those does not fit its cache.
  bool is_cold = false;
};

}  // namespace strew::cpu::segments
