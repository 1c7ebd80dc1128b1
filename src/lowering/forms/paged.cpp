#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

namespace strew::lowering {
namespace {

// Makes axis 0 run over all slots, if they are evenly spaced. A slot is then an ordinary index.
bool merge_pages(View& cache, int axis) {
  const std::int64_t slots = element_count({cache.shape[0], cache.shape[axis]});
  if (cache.shape[axis] > 1 && !cache.shape.contains(0)) {
    if (cache.shape[0] > 1 && cache.strides[0] != Int128{cache.strides[axis]} * cache.shape[axis])
      return false;
    cache.strides[0] = cache.strides[axis];
  }
  cache.shape[0] = slots;
  cache.shape[axis] = 1;
  return true;
}

}  // namespace

void address_paged(const Request& request, Problem& problem) {
  const int rank = problem.target.rank();
  problem.error_context.target = "the cache";
  problem.error_context.indices = "slots";
  problem.error_context.has_slots = true;
  if (rank < 2) {
    fail_value("the cache has shape ", request.x.shape,
               ", but needs an axis of pages and one of positions");
  }
  const int axis = normalize_axis(request.axis, rank, "the cache");
  if (axis == 0)
    fail_value("axis ", request.axis, " is the axis of pages; name the axis of positions");

  const bool is_merged = merge_pages(problem.target, axis);
  for (const std::int64_t extent : request.indices.shape) add_step_axis(problem, extent);
  add_whole_axes(problem, 1, axis);
  add_whole_axes(problem, axis + 1, rank);
  problem.error_context.position = problem.steps;
  add_component(problem, request.indices, 0, request.options).rule.is_page = !is_merged;
  if (!is_merged) add_component(problem, request.indices, axis, request.options);
}

}  // namespace strew::lowering
