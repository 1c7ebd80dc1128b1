#include "segments/groups.hpp"

#include <limits>

#include "call/steps.hpp"
#include "call/temporaries.hpp"
#include "core/scalars.hpp"
#include "segments/float_passes.hpp"

namespace strew::segments {
namespace {

Operator step_of(Operator row, Direction direction) {
  row.direction = direction;
  row.op = Op::unset;
  row.element_types = kAllTypes;
  row.adapt = nullptr;
  return row;
}

// A position is the coordinate on the indexed axis, or the row-major one among several.
Dims position_weights(const Groups& groups, int rank) {
  Dims weights = Dims::filled(rank, 0);
  if (groups.row.form == Form::elements) {
    weights[groups.axis] = 1;
  } else {
    std::ranges::copy(row_major_strides(groups.ids.shape, DType::bytes1), &weights[groups.axis]);
  }
  return weights;
}

}  // namespace

void Groups::reduce(const MutableView& table, const View& start, const View& data, Op op,
                    Accumulator accumulator) const {
  const Operator step = step_of(row, Direction::scatter);
  Request request{.row = &step,
                  .out = table,
                  .x = start,
                  .indices = ids,
                  .updates = data,
                  .op = op,
                  .axis = axis,
                  .options = options};
  request.options.accumulator = accumulator;
  request.options.include_self = true;
  run_step(request);
}

void Groups::spread(const MutableView& out, const View& table,
                    const std::optional<Scalar>& fill) const {
  const Operator step = step_of(row, Direction::gather);
  Request request{.row = &step,
                  .out = out,
                  .x = table,
                  .indices = ids,
                  .axis = axis,
                  .options = options,
                  .out_is_disposable = true};
  request.options.fill_value = fill;
  run_step(request);
}

void Groups::find(const MutableView& out, const View& data, const View& table, Equality equality,
                  std::int64_t none) const {
  // As unsigned numbers, among which -1 is the greatest.
  const Buffer positions(DType::uint64, data.shape, data.device, options.stream);
  {
    const Buffer wanted(data.dtype, data.shape, data.device, options.stream);
    spread(wanted.view(), table);
    mark_equal(positions.view(), data, wanted.view(), equality,
               position_weights(*this, data.rank()), none, options);
  }
  MutableView first = out;
  first.dtype = DType::uint64;
  const Constant start(Scalar(static_cast<std::uint64_t>(none)), data.device, options.stream);
  reduce(first, start.view(out.shape), positions.view(), Op::min);
}

void softmax(const MutableView& out, const View& data, const View& shifts, const Groups& groups,
             const SoftmaxRules& rules) {
  const Options& options = groups.options;
  const Buffer table_memory(rules.steps, shifts.shape, data.device, options.stream);
  const Buffer shifted_memory(rules.steps, data.shape, data.device, options.stream);
  const Buffer powers_memory(rules.steps, data.shape, data.device, options.stream);
  const MutableView& table = table_memory.view();
  const MutableView& shifted = shifted_memory.view();
  const MutableView& powers = powers_memory.view();

  cast(table, shifts, options);
  groups.spread(shifted, table);
  subtract(shifted, data, shifted, std::nullopt, options);
  take_exp(powers, shifted, options);
  const Constant zero(scalar_of(rules.steps, 0), data.device, options.stream);
  groups.reduce(table, zero.view(table.shape), powers, Op::add, rules.accumulator);

  // A group that holds its own shift sums to 1 or more, so -inf is free to mark what is skipped.
  const Scalar skipped = scalar_of(rules.steps, -std::numeric_limits<double>::infinity());
  if (rules.log) {
    const Constant offset(scalar_of(rules.steps, -rules.epsilon), data.device, options.stream);
    subtract(table, table, offset.view(table.shape), std::nullopt, options);
    take_log(table, table, options);
    groups.spread(powers, table, skipped);
    subtract(out, shifted, powers, rules.fill, options);
  } else {
    groups.spread(shifted, table, skipped);
    divide(out, powers, shifted, rules.fill, options);
  }
}

}  // namespace strew::segments
