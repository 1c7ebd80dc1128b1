#include "base/fail.hpp"
#include "lowering/forms/forms.hpp"
#include "lowering/planned.hpp"
#include "spec/planned_index.hpp"

namespace strew::lowering {
namespace {

void check_edges(const Request& request) {
  const Dims& edges = request.indices.shape;
  if (edges.size() != 1 || request.source_index.shape != edges) {
    fail_value("source_index has shape ", request.source_index.shape, " and target_index ", edges,
               ", but they must be 1-D and equally long");
  }
  if (!request.weights) return;
  if (request.weights->shape != edges) {
    fail_value("weights has shape ", request.weights->shape, ", but the indices have ", edges);
  }
  if (!(kIntegers | kFloats).contains(request.x.dtype)) {
    fail_type("weights cannot scale ", request.x.dtype, "; they take integers and real floats");
  }
}

}  // namespace

void gather_updates(const Request& request, Problem& problem) {
  check_edges(request);
  Request sources{.indices = request.source_index, .options = request.options};
  if (const PlannedIndex* plan = sources.indices.plan) {
    if (plan->negative != Negative::unset) sources.options.negative = plan->negative;
    sources.options.bounds = plan->bounds;
  }
  Problem gather;
  gather.target = request.updates;
  address_slices(sources, gather);
  bind_plan(gather);
  if (request.axis != 0 || gather.values.shape != problem.values.shape) {
    fail_value("x has shape ", request.updates.shape, " and out ", request.out.shape,
               ", but they may differ only on axis 0");
  }
  GatheredUpdates& updates = problem.values;
  updates = request.updates;
  updates.rows = {gather.components[0].index, gather.components[0].rule, gather.plan};
  if (request.weights) {
    View& scale = updates.scale.emplace(*request.weights);
    while (scale.rank() < updates.rank()) {
      scale.shape.push_back(1);
      scale.strides.push_back(0);
    }
  }
  if (problem.reduction.omits_nan && !updates.is_empty() &&
      updates.extent(0) > (std::int64_t{1} << 62U) >> updates.column_bits()) {
    fail_value("the rows of x are spread too widely to skip NaNs in ", updates.extent(0),
               " messages; pass a row-major x");
  }
}

}  // namespace strew::lowering
