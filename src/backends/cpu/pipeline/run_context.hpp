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
struct RunContext {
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
};

// The strategies. Each gives every destination to one thread, and that thread its updates in order.
void run_split(const RunContext& context);
void run_scan(const RunContext& context);
void run_partition(const RunContext& context);
void run_sort(const RunContext& context);
void run_last_writer(const RunContext& context);
void run_planned(const RunContext& context);
/// For exact sums, which need neither.
void run_merge(const RunContext& context);

/// The sorted steps of a run of `Strategy::sort`, for `run_planned` to use again.
std::unique_ptr<const Grouping> keep_sorted_steps(const RunContext& context);

}  // namespace strew::cpu
