#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"

namespace strew::lowering {

void address_elements(const Request& request, Problem& problem) {
  const View& index = request.indices;
  const Dims& shape = problem.target.shape;
  const int indexed = normalize_axis(request.axis, shape.size(), "x");
  if (index.rank() != shape.size()) {
    fail_value("index has shape ", index.shape, ", but needs the rank of x, whose shape is ",
               shape);
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis != indexed && index.shape[axis] > shape[axis]) {
      fail_value("index has shape ", index.shape, " and x ", shape,
                 ", but index may be larger only on axis ", indexed);
    }
    add_step_axis(problem, index.shape[axis], axis == indexed ? kNoAxis : axis);
  }
  add_component(problem, index, indexed, request.options);
  problem.error_context.indices = "index";
  problem.error_context.position = problem.steps;
}

}  // namespace strew::lowering
