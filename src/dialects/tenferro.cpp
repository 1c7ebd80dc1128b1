#include "strew/dialects/tenferro.hpp"

#include "base/fail.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "runtime/run.hpp"

namespace strew::dialects {
namespace tenferro {
namespace {

using enum DType;

constexpr DTypeSet kElementTypes{boolean, int32, int64, float32, float64, complex64, complex128};
constexpr DTypeSet kIndexTypes{int32, int64, float32, float64};

// The windows form checks the rest.
void canonicalize_windows(Request& request) {
  const ScatterDims& dims = request.dims;
  const bool gathers = request.row->direction == Direction::gather;
  if (!dims.input_batching_dims.empty() || !dims.scatter_indices_batching_dims.empty()) {
    fail_value("tenferro has no batching dims");
  }
  if (!gathers && request.x.dtype == boolean) {
    fail_type(
        "bool is not supported, since this scatter only adds; use tenferro.set_at to overwrite");
  }
  for (const int axis : dims.inserted_window_dims) {
    if (axis >= 0 && axis < request.x.rank() && request.x.shape[axis] == 0) {
      fail_value("the window has extent 1 on axis ", axis, " of the operand, which is empty");
    }
  }
  if (gathers) require_unit_collapsed_sizes(request);
  // The window is then empty too, and there is nowhere to clamp it to.
  if (request.x.shape.contains(0)) request.options.bounds = Bounds::drop;
}

void canonicalize_set_at(Request& request) {
  if (request.indices.rank() != 1)
    fail_value("ids has shape ", request.indices.shape, ", but must be 1-D");
  request.axis = 0;
}

constexpr Operator kScatter{.name = "tenferro.scatter",
                            .form = Form::windows,
                            .op = Op::add,
                            .negative = Negative::out_of_range,
                            .bounds = Bounds::clamp,
                            .quirks = {.column_major_order = true, .unsorted_dims = true},
                            .element_types = kElementTypes,
                            .index_types = kIndexTypes,
                            .canonicalize = canonicalize_windows};

constexpr Operator kGather = [] {
  Operator op_def = kScatter;
  op_def.name = "tenferro.gather";
  op_def.direction = Direction::gather;
  op_def.op = Op::unset;
  return op_def;
}();

constexpr Operator kSetAt{.name = "tenferro.set_at",
                          .op = Op::set,
                          .bounds = Bounds::drop,
                          .canonicalize = canonicalize_set_at};

}  // namespace

void scatter(const MutableView& out, const View& operand, const View& indices, const View& updates,
             const ScatterDims& config, const Options& execution) {
  run_on(kScatter, out, operand, indices, updates,
         {.dims = config, .options = execution_only(execution)});
}

void gather(const MutableView& out, const View& operand, const View& indices,
            const GatherDims& config, const Dims& slice_sizes, const Options& execution) {
  run_on(kGather, out, operand, indices,
         {.dims = config.mirrored(),
          .slice_sizes = slice_sizes,
          .options = execution_only(execution)});
}

void set_at(const MutableView& out, const View& x, const View& ids, const View& updates,
            const Options& execution) {
  run_on(kSetAt, out, x, ids, updates, {.options = execution_only(execution)});
}

}  // namespace tenferro

std::span<const Operator> tenferro_operators() {
  static constexpr Operator kOperators[] = {tenferro::kScatter, tenferro::kGather,
                                            tenferro::kSetAt};
  return kOperators;
}

}  // namespace strew::dialects
