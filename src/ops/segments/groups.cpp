#include "ops/segments/groups.hpp"

#include <limits>

#include "base/scalars.hpp"
#include "ops/segments/conversion.hpp"
#include "ops/segments/passes.hpp"
#include "runtime/steps.hpp"
#include "runtime/temporaries.hpp"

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
  const Buffer shifted_memory(rules.steps, data.shape, data.device, options.stream);
  const Buffer terms_memory(rules.sums, data.shape, data.device, options.stream);
  const Buffer sums_memory(rules.sums, shifts.shape, data.device, options.stream);
  const MutableView& shifted = shifted_memory.view();
  const MutableView& terms = terms_memory.view();
  const MutableView& sums = sums_memory.view();

  groups.spread(shifted, Converted(shifts, rules.steps, options).view());
  subtract(shifted, data, shifted, std::nullopt, options);
  // The last step needs the differences for a logarithm, and else the powers.
  std::optional<Buffer> powers_memory;
  const bool widens = rules.sums != rules.steps;
  if (rules.log && widens)
    powers_memory.emplace(rules.steps, data.shape, data.device, options.stream);
  const MutableView& powers = powers_memory ? powers_memory->view() : rules.log ? terms : shifted;
  take_exp(powers, shifted, options);
  if (widens) cast(terms, powers, options);
  const Constant zero(scalar_of(rules.sums, 0), data.device, options.stream);
  groups.reduce(sums, zero.view(sums.shape), widens ? terms : powers, Op::add, rules.accumulator);

  if (rules.log) {
    const Constant offset(scalar_of(rules.sums, -rules.epsilon), data.device, options.stream);
    subtract(sums, sums, offset.view(sums.shape), std::nullopt, options);
    take_log(sums, sums, options);
  }
  // A group that holds its own shift sums to 1 or more, so -inf is free to mark what is skipped.
  groups.spread(terms, sums, scalar_of(rules.sums, -std::numeric_limits<double>::infinity()));
  (rules.log ? subtract : divide)(out, shifted, terms, rules.fill, options);
}

}  // namespace strew::segments
