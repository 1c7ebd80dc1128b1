#include "lowering/forms/forms.hpp"

#include "base/fail.hpp"

namespace strew::lowering {

int add_step_axis(Problem& problem, std::int64_t extent, int walks) {
  problem.steps.push_back(problem.values.rank());
  problem.values.shape.push_back(extent);
  problem.walks.push_back(walks);
  return problem.steps.back();
}

void add_window_axis(Problem& problem, std::int64_t extent, int walks) {
  if (extent > problem.target.shape[walks]) {
    fail_value("the window has extent ", extent, " on axis ", walks, " of ",
               problem.error_context.target, ", which has only ", problem.target.shape[walks]);
  }
  problem.window.push_back(problem.values.rank());
  problem.values.shape.push_back(extent);
  problem.walks.push_back(walks);
}

void add_whole_axes(Problem& problem, int first, int end) {
  for (int axis = first; axis < end; ++axis)
    add_window_axis(problem, problem.target.shape[axis], axis);
}

Component& add_component(Problem& problem, const View& index, int target_axis,
                         const Options& options) {
  const int rank = problem.values.rank();
  problem.components.push_back({.index = {},
                                .target_axis = target_axis,
                                .rule = {problem.target.shape[target_axis], 1, index.dtype,
                                         options.negative, options.bounds},
                                .follows_options = true});
  Component& component = problem.components.back();
  component.index = index;
  component.index.shape = Dims::filled(rank, 1);
  component.index.strides = Dims::filled(rank, 0);
  for (int i = 0; i < index.rank(); ++i) {
    component.index.shape[problem.steps[i]] = index.shape[i];
    component.index.strides[problem.steps[i]] = index.shape[i] == 1 ? 0 : index.strides[i];
  }
  for (const int axis : problem.window) {
    if (problem.walks[axis] == target_axis) component.rule.window = problem.values.shape[axis];
  }
  return component;
}

}  // namespace strew::lowering
