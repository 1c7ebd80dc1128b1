#include "lowering/batching.hpp"

namespace strew::lowering {
namespace {

template <class Memory>
void prepend(BasicView<Memory>& example, const View& whole, int axis) {
  example.shape.insert(0, whole.shape[axis]);
  example.strides.insert(0, whole.shape[axis] == 1 ? 0 : whole.strides[axis]);
}

void shift(Axes& axes) {
  for (int& axis : axes) axis += axis == kNoAxis ? 0 : 1;
}

void add_axis(const Mapping& mapping, int axis, Problem& problem) {
  prepend(problem.x, mapping.x, axis);
  prepend(problem.out, mapping.out, axis);
  prepend(problem.target, problem.direction == Direction::scatter ? mapping.out : mapping.x, axis);
  prepend(problem.values, mapping.values, axis);
  problem.values.shape[0] = mapping.examples[axis];
  if (auto& scaling = problem.scaling) {
    prepend(scaling->scale, mapping.scaling[0], axis);
    if (scaling->zero_point) prepend(*scaling->zero_point, mapping.scaling[1], axis);
  }
  for (int c = 0; c < problem.components.size(); ++c) {
    Component& component = problem.components[c];
    prepend(component.index, mapping.indices[mapping.indices.size() == 1 ? 0 : c], axis);
    ++component.target_axis;
  }
  for (Axes* axes :
       {&problem.steps, &problem.window, &problem.walks, &problem.error_context.position}) {
    shift(*axes);
  }
  problem.steps.insert(0, 0);
  problem.walks.insert(0, problem.target.shape[0] == mapping.examples[axis] ? 0 : kNoAxis);
  problem.error_context.position.insert(0, 0);
}

}  // namespace

void add_mapped_axes(const Mapping& mapping, Problem& problem) {
  if (problem.error_context.axes.empty()) {
    for (const Component& component : problem.components) {
      problem.error_context.axes.push_back(component.target_axis);
    }
  }
  for (int axis = mapping.examples.size() - 1; axis >= 0; --axis) add_axis(mapping, axis, problem);
}

}  // namespace strew::lowering
