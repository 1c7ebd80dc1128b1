#include "backends/planned_steps.hpp"

#include "backends/backend.hpp"
#include "base/layout.hpp"
#include "spec/planned_index.hpp"

namespace strew {

std::optional<std::int64_t> flat_dst_row_stride(const Problem& problem, const LoopNest& nest) {
  std::int64_t stride = 0;
  std::int64_t finer = 1;
  for (int c = problem.components.size() - 1; c >= 0; --c) {
    const std::int64_t extent = problem.components[c].rule.extent;
    if (finer == 1) stride = nest.dst_row_strides[c];
    if (extent > 1 && nest.dst_row_strides[c] != stride * finer) return std::nullopt;
    finer *= extent;
  }
  return stride;
}

bool follows_plan(const Problem& problem, const LoopNest& nest) {
  const PlannedIndex* plan = problem.plan;
  if (plan == nullptr || !plan->grouping || nest.steps.size() != 1 || !nest.has_order()) {
    return false;
  }
  const std::int64_t tuple_bytes = size_of(plan->indices.dtype) * plan->size.size();
  return nest.steps[0].index_strides[0] == tuple_bytes &&
         nest.step_count() * tuple_bytes == byte_count(plan->indices) &&
         flat_dst_row_stride(problem, nest);
}

void note_plan_use(const View& view, void* stream) {
  if (view.plan != nullptr) view.plan->memory->note_use(stream);
}

}  // namespace strew
