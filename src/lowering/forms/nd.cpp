#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

namespace strew::lowering {

void address_nd(const Request& request, Problem& problem) {
  const View& indices = request.indices;
  const Dims& shape = problem.target.shape;
  const int last = indices.rank() - 1;
  const int batch = request.batch_dims;
  if (last < 0) fail_value("indices is 0-d, but needs a last axis that holds the index tuples");
  if (batch < 0 || batch > last || batch > shape.size()) {
    fail_value("batch_dims is ", batch, ", but x has shape ", shape, " and indices ",
               indices.shape);
  }
  if (indices.shape[last] > shape.size() - batch) {
    fail_value("indices has shape ", indices.shape, ", so its tuples name ", indices.shape[last],
               " axes, but x has only ", shape.size() - batch, batch > 0 ? " after its batch" : "");
  }
  const auto depth = static_cast<int>(indices.shape[last]);
  for (int axis = 0; axis < last; ++axis) {
    if (axis < batch && indices.shape[axis] != shape[axis]) {
      fail_value("batch axis ", axis, " has extent ", shape[axis], " in x but ",
                 indices.shape[axis], " in indices");
    }
    add_step_axis(problem, indices.shape[axis], axis < batch ? axis : kNoAxis);
  }
  add_whole_axes(problem, batch + depth, shape.size());
  for (int c = 0; c < depth; ++c) {
    add_component(problem, select(indices, last, c), batch + c, request.options);
  }
  problem.error_context.position = problem.steps;
  problem.error_context.position.push_back(kNoAxis);
}

}  // namespace strew::lowering
