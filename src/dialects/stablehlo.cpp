#include "strew/dialects/stablehlo.hpp"

#include <vector>

#include "base/fail.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "runtime/run.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace stablehlo {
namespace {

// The windows form checks the constraints on the dimension numbers.
void canonicalize_scatter(Request& request) {
  const Bounds bounds = request.options.bounds;
  if (bounds != Bounds::crop && bounds != Bounds::drop) {
    fail_value("bounds is ", bounds, ", but must be crop (the specification) or drop (XLA)");
  }
  if (request.op == Op::mean) fail_value("no update computation gives a mean");
  tolerate_empty_operand(request);
}

constexpr Operator kScatter{.name = "stablehlo.scatter",
                            .form = Form::windows,
                            .negative = Negative::out_of_range,
                            .bounds = Bounds::crop,
                            .accumulator = Accumulator::element,
                            .canonicalize = canonicalize_scatter};

constexpr Operator kGather{.name = "stablehlo.gather",
                           .direction = Direction::gather,
                           .form = Form::windows,
                           .negative = Negative::out_of_range,
                           .bounds = Bounds::clamp,
                           .advice = "there is nothing to read",
                           .canonicalize = tolerate_empty_operand};

void require_one_shape(std::string_view name, const View& first, const View& other) {
  if (first.shape != other.shape) {
    fail_value(kScatter.name, ": all ", name, " must have one shape, but there are ", first.shape,
               " and ", other.shape);
  }
}

}  // namespace

void scatter(const MutableView& result, const View& input, const View& scatter_indices,
             const View& updates, Op op, const ScatterDims& dims, Bounds bounds,
             const Options& execution) {
  const Operand operand{result, input, updates, op};
  scatter({&operand, 1}, scatter_indices, dims, bounds, execution);
}

void scatter(std::span<const Operand> operands, const View& scatter_indices,
             const ScatterDims& dims, Bounds bounds, const Options& execution) {
  if (operands.empty()) fail_value(kScatter.name, ": at least one input is needed");
  Options options = execution_only(execution);
  options.bounds = bounds;
  std::vector<Request> requests;
  requests.reserve(operands.size());
  for (const Operand& operand : operands) {
    require_one_shape("inputs", operands[0].input, operand.input);
    require_one_shape("updates", operands[0].updates, operand.updates);
    requests.push_back({.row = &kScatter,
                        .out = operand.result,
                        .x = operand.input,
                        .indices = scatter_indices,
                        .updates = operand.updates,
                        .op = operand.op,
                        .dims = dims,
                        .options = options});
  }
  Call(requests).run();
}

void gather(const MutableView& result, const View& operand, const View& start_indices,
            const GatherDims& dims, const Dims& slice_sizes, const Options& execution) {
  run_on(
      kGather, result, operand, start_indices,
      {.dims = dims.mirrored(), .slice_sizes = slice_sizes, .options = execution_only(execution)});
}

}  // namespace stablehlo

std::span<const Operator> stablehlo_operators() {
  static constexpr Operator kOperators[] = {stablehlo::kScatter, stablehlo::kGather};
  return kOperators;
}

}  // namespace strew::dialects
