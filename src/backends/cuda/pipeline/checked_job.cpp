#include "backends/cuda/pipeline/checked_job.hpp"

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/passes/pointers.hpp"
#include "backends/planned_steps.hpp"
#include "spec/pointers.hpp"

namespace strew::cuda {
namespace {

constexpr std::string_view kOffsetsName = "indptr";

// Keeps the plans whose indices the queued work reads from being released under it.
void note_plans(const Problem& problem, void* stream) {
  for (const Component& component : problem.components) note_plan_use(component.index, stream);
  note_plan_use(problem.x, stream);
  note_plan_use(problem.values, stream);
  if (const auto& rows = problem.values.rows) note_plan_use(rows->index, stream);
}

}  // namespace

CheckedJob::CheckedJob(const Problem& problem, const Options& options)
    : problem_(problem),
      status_(options.index_status),
      limits_(options.tuning.cuda_limits != nullptr ? *options.tuning.cuda_limits : Limits{}) {
  check_status_word(status_);
}

IndexErrorCounts CheckedJob::scan_index_errors(void* stream) const {
  const OnDevice current(device());
  auto* own = static_cast<cudaStream_t>(stream);
  expect_to_wait(own, "reading the indices", "explain the call beforehand");
  if (!problem_.offsets) return scan_index_errors_on_host(problem_, own);
  std::vector<std::byte> copy;
  const View offsets = copy_to_host(*problem_.offsets, copy, own);
  const std::int64_t steps = problem_.values.shape[0];
  strew::check_pointers(offsets, steps, kOffsetsName);
  const PointerLine line = line_at(offsets, 0);
  return {.skipped = steps - (line[line.size - 1] - line[0])};
}

void CheckedJob::check(const Resources& resources) const {
  const OnDevice current(device());
  check_rows_and_offsets(resources);
  RunContext(problem_, status_, resources, problem_.offsets.has_value()).check_indices();
}

void CheckedJob::run(const Resources& resources, bool checked) const {
  const OnDevice current(device());
  if (!checked) check_rows_and_offsets(resources);
  RunContext context(problem_, status_, resources, checked || problem_.offsets);
  enqueue(context);
  note_plans(problem_, resources.stream);
}

void CheckedJob::check_rows_and_offsets(const Resources& resources) const {
  if (problem_.offsets) {
    refuse_bad_pointers(*problem_.offsets, problem_.values.shape[0], kOffsetsName,
                        {static_cast<cudaStream_t>(resources.stream), status_});
  }
  if (!problem_.values.can_refuse()) return;
  const Problem gather = row_gather(problem_);
  RunContext(gather, status_, resources, false).check_indices();
}

}  // namespace strew::cuda
