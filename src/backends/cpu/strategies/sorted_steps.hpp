#pragma once

#include <vector>

#include "backends/cpu/schedule/scratch.hpp"
#include "base/layout.hpp"
#include "spec/planned_index.hpp"
#include "spec/problem.hpp"

namespace strew::cpu {

/// What a plan keeps on the CPU.
struct SortedSteps final : Grouping {
  /// Each holds a flat destination and a step number. Empty if the index is int64 and ascends, and
  /// so serves as its own records.
  std::vector<Record> records;
  int src_row_bits = 0;
  bool index_is_records = false;

  /// The same as `segments::Groups`. Empty if most destinations have no step.
  std::vector<std::int64_t> offsets;
  /// Empty if the steps are in order.
  std::vector<std::uint32_t> order;

  [[nodiscard]] std::unique_ptr<const Grouping> paired_with(const View& index,
                                                            const AxisRule& rule) const override;
};

/// The problem's plan, if that has offsets, and its ids are taken whole and in their own order.
inline const SortedSteps* planned_runs(const Problem& problem, std::int64_t steps,
                                       std::int64_t id_stride) {
  const PlannedIndex* plan = problem.plan;
  if (plan == nullptr || !plan->grouping || id_stride != size_of(plan->indices.dtype) ||
      steps * id_stride != byte_count(plan->indices)) {
    return nullptr;
  }
  const auto* sorted = static_cast<const SortedSteps*>(plan->grouping.get());
  return sorted->offsets.empty() ? nullptr : sorted;
}

}  // namespace strew::cpu
