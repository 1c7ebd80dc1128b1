#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

namespace strew::lowering {
namespace {

// The shape of what is written or read: the cache's, but for the batch and the length.
Dims values_shape(const Request& request, int axis) {
  Dims shape = request.x.shape;
  if (request.row->direction == Direction::gather) {
    if (request.slice_sizes.size() != 1) fail_value("a length is needed, as the only slice size");
    if (request.slice_sizes[0] < 0)
      fail_value("length is ", request.slice_sizes[0], ", below zero");
    if (request.indices.rank() > 0) shape[0] = request.indices.shape[0];
    shape[axis] = request.slice_sizes[0];
    return shape;
  }
  const Dims& given = request.updates.shape;
  if (given.size() == shape.size()) {
    shape[0] = given[0];
    shape[axis] = given[axis];
  }
  if (given != shape) {
    fail_value("updates has shape ", given, " and the cache ", request.x.shape,
               ", but they may differ only on axes 0 and ", axis);
  }
  return shape;
}

}  // namespace

void address_cache(const Request& request, Problem& problem) {
  const View& starts = request.indices;
  const int rank = problem.target.rank();
  problem.error_context.target = "the cache";
  problem.error_context.indices = "starts";
  if (rank < 2) {
    fail_value("the cache has shape ", request.x.shape, ", but needs a batch axis and one more");
  }
  const int axis = normalize_axis(request.axis, rank, "the cache");
  if (axis == 0)
    fail_value("axis ", request.axis, " is the batch axis; name the axis of positions");
  const bool names_entries = starts.rank() == 2;
  if (starts.rank() > 2 || (names_entries && starts.shape[1] != 2)) {
    fail_value("starts has shape ", starts.shape,
               ", but must be a scalar, [n], or [n, 2] rows of batch entry and start");
  }
  const Dims shape = values_shape(request, axis);
  if (starts.rank() > 0 && starts.shape[0] != shape[0]) {
    fail_value("starts has ", starts.shape[0], " entries, but updates has ", shape[0]);
  }
  if (!names_entries && shape[0] > request.x.shape[0]) {
    fail_value("there are ", shape[0], " batch entries, but the cache has only ",
               request.x.shape[0]);
  }

  add_step_axis(problem, shape[0], names_entries ? kNoAxis : 0);
  for (int other = 1; other < rank; ++other) add_window_axis(problem, shape[other], other);
  if (starts.rank() > 0) problem.error_context.position.push_back(0);
  if (names_entries) {
    const Options strict{.negative = Negative::out_of_range, .bounds = Bounds::error};
    add_component(problem, select(starts, 1, 0), 0, strict).follows_options = false;
    problem.error_context.position.push_back(kNoAxis);
  }
  add_component(problem, names_entries ? select(starts, 1, 1) : starts, axis, request.options);
}

}  // namespace strew::lowering
