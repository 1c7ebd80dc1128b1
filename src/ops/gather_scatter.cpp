#include "ops/gather_scatter.hpp"

#include "base/fail.hpp"
#include "base/scalars.hpp"
#include "strew/call.hpp"
#include "strew/gather_scatter.hpp"

namespace strew {
namespace {

SegmentAxes node_axis(const Request& request) {
  if (request.updates.rank() == 0) fail_value("x is a scalar, but must have one row per source");
  return {.size = SegmentAxes::Size::data};
}

// Where the start value takes no part, it shows only in a row that receives no message.
Scalar start_of_rows(Request& request) {
  Options& options = request.options;
  if (options.fill_value) {
    fail_value(
        "there is no fill_value: a row without messages is 0, or the identity of mul or and");
  }
  if (options.include_zeros && !options.include_self) {
    fail_value("the options both ask for the zeros and exclude them; keep one of the two");
  }
  const Op op = request.op;
  const bool needs_zeros = op == Op::add || op == Op::sub || op == Op::div;
  options.include_self = options.include_zeros || (needs_zeros && options.include_self);
  const DType dtype = request.x.dtype;
  return options.include_self ? scalar_of(dtype, 0) : empty_result_of(op, dtype);
}

}  // namespace

constexpr Operator ops::kGatherScatter{.name = "gather_scatter",
                                       .native = true,
                                       .gathers_updates = true,
                                       .target_name = "the result",
                                       .indices_name = "target_index",
                                       .data_name = "x",
                                       .size_name = "size",
                                       .segment_axes = node_axis,
                                       .start = start_of_rows};

void gather_scatter(const MutableView& out, const View& x, const View& source_index,
                    const View& target_index, Op op, const std::optional<View>& weights,
                    const Options& options) {
  Call({.row = &ops::kGatherScatter,
        .out = out,
        .indices = target_index,
        .updates = x,
        .op = op,
        .source_index = source_index,
        .weights = weights,
        .omits_x = true,
        .options = options})
      .run();
}

}  // namespace strew
