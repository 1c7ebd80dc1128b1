#include "base/fail.hpp"
#include "base/layout.hpp"
#include "lowering/forms/forms.hpp"
#include "lowering/lower.hpp"
#include "lowering/planned.hpp"
#include "spec/planned_index.hpp"

namespace strew::lowering {
namespace {

// With the rank of the messages, and strides of 0 along the axes that it lacks.
View scale_for(const Dims& messages, View weights) {
  int shared = weights.rank();
  while (shared > 1 && weights.shape[shared - 1] == 1) --shared;
  if (shared == 0 || weights.rank() > messages.size() ||
      !std::equal(weights.shape.begin(), weights.shape.begin() + shared, messages.begin())) {
    fail_value("weights has shape ", weights.shape,
               ", but needs the leading axes of the messages, ", messages,
               ", and then only extents of 1");
  }
  for (int axis = shared; axis < weights.rank(); ++axis) weights.strides[axis] = 0;
  while (weights.rank() < messages.size()) {
    weights.shape.push_back(1);
    weights.strides.push_back(0);
  }
  return weights;
}

void check_weights(const View& weights, const Problem& problem) {
  const DType element = problem.x.dtype;
  const Reduction& reduction = problem.reduction;
  check_on(problem.x.device, weights, "weights");
  if (!(kIntegers | kFloats).contains(element)) {
    fail_type("weights cannot scale ", element, "; they take integers and real floats");
  }
  if (weights.dtype == element) return;
  if (weights.dtype != DType::float32 || wider(element) != DType::float32) {
    fail_type("weights has dtype ", weights.dtype, ", but x has ", element,
              "; cast one to the other");
  }
  const bool only_picks =
      reduction.op == Op::set || reduction.op == Op::min || reduction.op == Op::max;
  if (!only_picks && !reduction.exact && !reduction.is_wide()) {
    fail_type("float32 weights need running values of float32 or wider, but the accumulator is ",
              element, "; leave it out, or cast the weights");
  }
}

Gate gate_of(const Request& request, const Dims& messages) {
  Gate gate{.factors = request.gate[0],
            .weights = request.gate.size() > 1 ? request.gate[1] : View(),
            .extremes = std::nullopt,
            .is_reversed = request.mode == "reversed",
            .nan_passes = request.options.nan != Nan::skip};
  if (request.gate.size() > 2) gate.extremes = request.gate[2];
  const Dims& at_factors = (gate.is_reversed ? request.x : request.updates).shape;
  const Dims& at_extremes = (gate.is_reversed ? request.updates : request.x).shape;
  const auto is_like_x = [&](const View& view) {
    check_on(request.x.device, view, "the gate");
    return view.dtype == request.x.dtype;
  };
  if (!kFloats.contains(request.x.dtype) || !std::ranges::all_of(request.gate, is_like_x) ||
      gate.factors.shape != at_factors || (gate.extremes && gate.extremes->shape != at_extremes)) {
    fail_value("the gate does not fit the rows at the ends of the edges");
  }
  gate.weights = scale_for(messages, gate.weights);
  return gate;
}

}  // namespace

void check_edges(const View& first, std::string_view first_name, const View& second,
                 std::string_view second_name) {
  if (first.rank() == 1 && first.shape == second.shape) return;
  fail_value(first_name, " has shape ", first.shape, " and ", second_name, " ", second.shape,
             ", but they must be 1-D and equally long");
}

Options options_for_sources(const Request& validated) {
  Options options = validated.options;
  if (const PlannedIndex* plan = validated.source_index.plan) {
    if (plan->negative != Negative::unset) options.negative = plan->negative;
    options.bounds = plan->bounds;
  }
  return options;
}

void gather_updates(const Request& request, Problem& problem) {
  const Operator& op_def = *request.row;
  check_edges(request.source_index, op_def.sources_name, request.indices, op_def.indices_name);
  Problem gather;
  gather.target = request.updates;
  gather.error_context.target = op_def.data_name;
  address_slices({.indices = request.source_index, .options = options_for_sources(request)},
                 gather);
  bind_plan(gather);
  if (request.axis != 0 || gather.values.shape != problem.values.shape) {
    fail_value("x has shape ", request.updates.shape, " and out ", request.out.shape,
               ", but they may differ only on axis 0");
  }
  problem.error_context.base = op_def.data_name;
  problem.error_context.row_index = op_def.sources_name;
  problem.error_context.has_edges = true;
  GatheredUpdates& updates = problem.values;
  updates = request.updates;
  updates.rows = {gather.components[0].index, gather.components[0].rule, gather.plan};
  if (request.weights) {
    check_weights(*request.weights, problem);
    updates.scale = scale_for(gather.values.shape, *request.weights);
  }
  if (!request.gate.empty()) {
    problem.gate = gate_of(request, gather.values.shape);
    problem.reduction.omits_nan = false;
  }
  if (problem.reduction.omits_nan && !updates.is_empty() &&
      updates.extent(0) > (std::int64_t{1} << 62U) >> updates.column_bits()) {
    fail_value("the rows of x are spread too widely to skip NaNs in ", updates.extent(0),
               " messages; pass a row-major x");
  }
}

}  // namespace strew::lowering
