#include "dialects/common_rules.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "lowering/forms/forms.hpp"
#include "lowering/lower.hpp"

namespace strew::dialects {
namespace {

// Checks a scatter into an empty `x`, and then restates it with no updates. The windows form would
// refuse an inserted axis that is empty, though every update would miss it.
void forget_updates(Request& request) {
  Request stand_in = request;
  for (int axis = 0; axis < request.x.rank(); ++axis) {
    if (request.x.shape[axis] == 0 && request.dims.inserted_window_dims.contains(axis)) {
      stand_in.x.shape[axis] = 1;
    }
  }
  Problem problem;
  problem.target = stand_in.x;
  lowering::address_windows(stand_in, problem);
  require_updates_shape(request, problem.values.shape);

  request.dims = {.index_vector_dim = 1};
  for (int axis = 0; axis < request.x.rank(); ++axis) {
    request.dims.inserted_window_dims.push_back(axis);
  }
  request.indices.shape = request.indices.strides = {0, 0};
  request.updates.shape = request.updates.strides = {0};
}

}  // namespace

Options execution_only(const Options& options) {
  const auto refuse_if = [](bool is_set, std::string_view name) {
    if (is_set) fail_value("the option ", name, " is set, but a dialect keeps its system's rules");
  };
  refuse_if(options.negative != Negative::unset, "negative");
  refuse_if(options.bounds != Bounds::unset, "bounds");
  refuse_if(options.accumulator != Accumulator::unset, "accumulator");
  refuse_if(!options.include_self, "include_self");
  refuse_if(options.nan != Nan::unset, "nan");
  refuse_if(options.fill_value.has_value(), "fill_value");
  return options;
}

void require_rank(std::string_view name, const Dims& shape, int lowest, int highest) {
  if (shape.size() < lowest || shape.size() > highest) {
    fail_value(name, " has rank ", shape.size(), " (valid: ", lowest, " to ", highest, ")");
  }
}

void require_updates_shape(const Request& request, const Dims& shape) {
  if (request.updates.shape != shape) {
    fail_value("updates has shape ", request.updates.shape, ", but x ", request.x.shape,
               " and indices ", request.indices.shape, " call for ", shape);
  }
}

std::int64_t tuple_depth(const Dims& x, const Dims& indices) {
  if (indices.empty()) {
    fail_value("indices is 0-d, but needs a last axis that holds the index tuples");
  }
  if (indices.back() > x.size()) {
    fail_value("indices has shape ", indices, ", so its tuples name ", indices.back(),
               " axes, but x has only ", x.size());
  }
  return indices.back();
}

Dims nd_updates_shape(const Request& request) {
  const auto depth = static_cast<int>(tuple_depth(request.x.shape, request.indices.shape));
  Dims shape = request.indices.shape;
  shape.pop_back();
  for (int axis = depth; axis < request.x.rank(); ++axis) shape.push_back(request.x.shape[axis]);
  return shape;
}

Selection selection_of(const Request& request) {
  Problem problem;
  problem.target = request.x;
  lowering::address_key(request, problem);
  const auto is_empty = [](const Component& component) { return component.rule.extent == 0; };
  return {problem.values.shape, std::ranges::any_of(problem.components, is_empty)};
}

void require_updates_rank_within(const Request& request, const Dims& shape) {
  if (request.updates.rank() > shape.size()) {
    fail_value("updates has shape ", request.updates.shape, ", which does not broadcast to ",
               shape);
  }
}

void require_unit_collapsed_sizes(const Request& request) {
  const Dims& sizes = request.slice_sizes;
  for (const int axis : request.dims.inserted_window_dims) {
    if (axis >= 0 && axis < sizes.size() && sizes[axis] != 1) {
      fail_value("slice_sizes is ", sizes, ", but collapsed axis ", axis, " needs size 1");
    }
  }
}

void tolerate_empty_operand(Request& request) {
  if (!request.x.shape.contains(0)) return;
  if (request.row->direction == Direction::scatter) {
    forget_updates(request);
  } else if (lowering::gathered_shape(request).contains(0)) {
    request.options.bounds = Bounds::drop;
  }
}

}  // namespace strew::dialects
