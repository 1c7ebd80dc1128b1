#include "ops/gather_scatter.hpp"

#include "base/constants.hpp"
#include "base/fail.hpp"
#include "base/once.hpp"
#include "strew/call.hpp"
#include "strew/gather_scatter.hpp"

namespace strew {
namespace ops {

RowStart row_start(Op op, const Options& options) {
  if (options.include_zeros && !options.include_self) {
    fail_value("the options both ask for the zeros and exclude them; keep one of the two");
  }
  const bool needs_zeros = op == Op::add || op == Op::sub || op == Op::div;
  const bool takes_part = options.include_zeros || (needs_zeros && options.include_self);
  return {.is_one = op == Op::mul && !takes_part, .takes_part = takes_part};
}

Request gather_scatter_request(const MutableView& out, const View& x, const View& source_index,
                               const View& target_index, Op op, const std::optional<View>& weights,
                               const Options& options) {
  const Operator* row = once([] { return &find_operator("gather_scatter"); });
  return named(row->name, [&] {
    if (options.fill_value) {
      fail_value("there is no fill_value: a row without messages is 0, or 1 for mul");
    }
    const RowStart start = row_start(op, options);
    Request request{.row = row,
                    .out = out,
                    .x = (start.is_one ? ones : zeros)(x.dtype, out.shape, x.device),
                    .indices = target_index,
                    .updates = x,
                    .op = op,
                    .source_index = source_index,
                    .weights = weights,
                    .options = options};
    request.options.include_self = start.takes_part;
    return request;
  });
}

}  // namespace ops

void gather_scatter(const MutableView& out, const View& x, const View& source_index,
                    const View& target_index, Op op, const std::optional<View>& weights,
                    const Options& options) {
  Call(ops::gather_scatter_request(out, x, source_index, target_index, op, weights, options)).run();
}

}  // namespace strew
