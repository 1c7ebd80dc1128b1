#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

namespace strew::lowering {

void address_slices(const Request& request, Problem& problem) {
  const int rank = problem.target.rank();
  const int axis = normalize_axis(request.axis, rank, "x");
  add_whole_axes(problem, 0, axis);
  for (const std::int64_t extent : request.indices.shape) add_step_axis(problem, extent);
  add_whole_axes(problem, axis + 1, rank);
  add_component(problem, request.indices, axis, request.options);
  problem.error_context.indices = "index";
  problem.error_context.position = problem.steps;
}

}  // namespace strew::lowering
