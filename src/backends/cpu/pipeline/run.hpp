#pragma once

#include <atomic>
#include <memory>

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "backends/cpu/schedule/scratch.hpp"
#include "base/function_ref.hpp"
#include "spec/planned_index.hpp"

namespace strew::cpu {

/// What the threads of one run share.
struct Run {
  const Problem& problem;
  const Schedule& schedule;
  const LoopNest& nest;
  const Kernels& kernels;
  const FoldKernels& fold;
  Scratch scratch;
  Counters* counters;
  /// Copies `x` to `out`, if they differ. A strategy calls it once, as late as it can.
  FunctionRef<void()> copy_x;
  /// Set by whoever meets an index that is refused. Everyone then stops soon.
  mutable std::atomic<bool> refused{false};

  void count(std::atomic<std::int64_t> Counters::* counter, std::int64_t amount) const {
    if (counters != nullptr) (counters->*counter).fetch_add(amount, std::memory_order_relaxed);
  }
};

// The strategies. Each gives every destination to one thread, and that thread its updates in order.
void run_split(const Run& run);
void run_scan(const Run& run);
void run_partition(const Run& run);
void run_sort(const Run& run);
void run_last_writer(const Run& run);
void run_planned(const Run& run);
/// For exact sums, which need neither.
void run_merge(const Run& run);

/// The sorted steps of a run of `Strategy::sort`, for `run_planned` to use again.
std::unique_ptr<const Grouping> keep_sorted_steps(const Run& run);

}  // namespace strew::cpu
