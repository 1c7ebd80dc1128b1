#include "ops/segments/groups.hpp"

#include <limits>

#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "runtime/shapes.hpp"

namespace strew::segments {
namespace {

// A position is the coordinate on the indexed axis, or the row-major one among several.
Dims position_weights(const Groups& groups, int rank) {
  Dims weights = Dims::filled(rank, 0);
  if (groups.operators.fold.form == Form::elements) {
    weights[groups.axis] = 1;
  } else {
    std::ranges::copy(row_major_strides(groups.ids.shape, DType::bytes1), &weights[groups.axis]);
  }
  return weights;
}

Statistic first_extreme(const MutableView& out, const View& data, Op extreme, const Scalar& none) {
  return {.kind = extreme == Op::min ? Statistic::Kind::argmin : Statistic::Kind::argmax,
          .out = out,
          .reduction = {extreme, data.dtype},
          .skips_nan = true,
          .fill = none,
          .zeros_tie = true};
}

void take_logarithms(const MutableView& sums, double epsilon, Program& program) {
  subtract(program, sums, sums, program.constant(scalar_of(sums.dtype, -epsilon), sums.shape));
  compute(program, sums, Formula::log, sums);
}

void add_up(const MutableView& sums, const View& terms, const Groups& groups,
            const SoftmaxRules& rules) {
  groups.reduce(sums, groups.program.constant(scalar_of(sums.dtype, 0), sums.shape), terms, Op::add,
                rules.accumulator);
}

// `data - shift`, in a temporary.
MutableView shifted_data(const View& data, const View& shifts, const Groups& groups,
                         const SoftmaxRules& rules) {
  const MutableView shifted = groups.program.temporary(rules.compute_dtype, data.shape);
  groups.spread(shifted, converted(groups.program, shifts, rules.compute_dtype));
  subtract(groups.program, shifted, data, shifted);
  return shifted;
}

// `values` is the powers, or `data - shift` for a log-softmax. `spare` has their shape and the type
// of `sums`, and both of those are overwritten.
void normalize(const MutableView& out, const View& values, const MutableView& sums,
               const MutableView& spare, const Groups& groups, const SoftmaxRules& rules) {
  if (rules.log) take_logarithms(sums, rules.epsilon, groups.program);
  // A group that holds its shift sums to 1 or more, so -inf is free to mark a skipped element.
  groups.spread(spare, sums, scalar_of(rules.sum_dtype, -std::numeric_limits<double>::infinity()));
  (rules.log ? subtract : divide)(groups.program, out, values, spare, rules.fill);
}

// The softmax with no temporary of the size of the data. False if the back end lacks a stage, in
// which case `out` may have been written, but not `data`.
bool fuse_softmax(const MutableView& out, const View& data, const View& shifts,
                  const MutableView& sums, const Groups& groups, const SoftmaxRules& rules) {
  using Kind = Statistic::Kind;
  if (groups.options.nan == Nan::skip) return false;
  const auto fuse = [&](Kind kind, const MutableView& to, const View& from) {
    const double fill = kind == Kind::fold ? 0 : rules.fill.value_or(0);
    return groups.fuse(sums.shape, from,
                       {{.kind = kind,
                         .out = to,
                         .reduction = {Op::add, sums.dtype},
                         .fill = scalar_of(to.dtype, fill),
                         .shifts = shifts,
                         .sums = sums}});
  };
  // A fused sum runs in its own type, and rounds at each step.
  const bool sum_fuses = rules.accumulator != Accumulator::exact && size_of(sums.dtype) >= 4;
  // Where `out` can hold the powers, a softmax works them out only once, and any stage can sum
  // them.
  const bool keeps_powers = (!rules.log || !sum_fuses) && out.dtype == shifts.dtype &&
                            !may_overlap(out, data) && !may_overlap(out, groups.ids);
  if (!keeps_powers) {
    if (!sum_fuses || !fuse(Kind::sum_of_powers, sums, data)) return false;
  } else if (!fuse(Kind::powers, out, data) || (sum_fuses && !fuse(Kind::fold, sums, out))) {
    return false;
  } else if (!sum_fuses) {
    add_up(sums, out, groups, rules);
  }
  if (!rules.log)
    return keeps_powers ? fuse(Kind::quotients, out, out) : fuse(Kind::softmax, out, data);
  take_logarithms(sums, rules.epsilon, groups.program);
  return fuse(Kind::log_softmax, out, data);
}

}  // namespace

void Groups::reduce(const MutableView& table, const View& start, const View& data, Op op,
                    Accumulator accumulator, bool include_self) const {
  Request request{.row = &operators.fold,
                  .out = table,
                  .x = start,
                  .indices = ids,
                  .updates = data,
                  .op = op,
                  .axis = axis,
                  .options = options};
  request.options.accumulator = accumulator;
  request.options.include_self = include_self;
  program.add(request);
}

bool Groups::fuse(const Dims& table_shape, const View& data,
                  std::vector<Statistic> statistics) const {
  return program.add_fused({.row = &operators.fold,
                            .x = nowhere(data.dtype, table_shape),
                            .indices = ids,
                            .updates = data,
                            .axis = axis,
                            .options = options},
                           std::move(statistics), offsets);
}

void Groups::spread(const MutableView& out, const View& table,
                    const std::optional<Scalar>& fill) const {
  Request request{.row = &operators.spread,
                  .out = out,
                  .x = table,
                  .indices = ids,
                  .axis = axis,
                  .options = options,
                  .out_is_disposable = true};
  request.options.fill_value = fill;
  program.add(request);
}

void Groups::find(const MutableView& out, const View& data, const View& table, Equality equality,
                  std::int64_t none) const {
  const MutableView wanted = program.temporary(data.dtype, data.shape);
  spread(wanted, table);
  // As unsigned numbers, among which -1 is the greatest.
  const MutableView positions = program.temporary(DType::uint64, data.shape);
  mark_equal(program, positions, data, wanted, equality, position_weights(*this, data.rank()),
             none);
  MutableView first = out;
  first.dtype = DType::uint64;
  reduce(first, program.constant(Scalar(static_cast<std::uint64_t>(none)), out.shape), positions,
         Op::min);
}

void Groups::find_improvement(const MutableView& out, const View& data, const View& extremes,
                              const View& start, Op extreme) const {
  const Scalar none(data.shape[axis]);
  if (!fuse(out.shape, data, {first_extreme(out, data, extreme, none)})) {
    Groups by_ids = *this;
    if (offsets) by_ids.ids.data = segment_of_each(program, *offsets, data.shape[0]).data;
    by_ids.find(out, data, extremes, Equality::numeric, data.shape[axis]);
  } else if (kFloats.contains(data.dtype)) {
    // Nothing improves on a NaN.
    fill_where_equal(program, out, extremes, program.constant(nan_of(data.dtype), out.shape), none,
                     Equality::identity);
  }
  fill_where_equal(program, out, extremes, start, none);
}

bool Groups::fuse_extremes(const MutableView& extremes, const std::optional<MutableView>& positions,
                           const View& data, const Scalar& worst, Op extreme) const {
  const Scalar none(data.shape[axis]);
  const Reduction fold = validated_reduction(
      {.row = &operators.fold,
       .x = extremes,
       .updates = data,
       .op = extreme,
       .options = {
           .accumulator = Accumulator::automatic, .include_self = false, .nan = Nan::skip}});
  std::vector<Statistic> statistics{
      {.out = extremes, .reduction = fold, .skips_nan = true, .fill = worst}};
  if (positions) statistics.push_back(first_extreme(*positions, data, extreme, none));
  if (!fuse(extremes.shape, data, std::move(statistics))) return false;

  // Only an infinity can be worse.
  const View identity = program.constant(identity_of(extreme, data.dtype), extremes.shape);
  fill_where_equal(program, extremes, extremes, identity, worst);
  if (positions) {
    fill_where_equal(program, *positions, extremes, program.constant(worst, extremes.shape), none);
  }
  return true;
}

void softmax(const MutableView& out, const View& data, const View& shifts, const Groups& groups,
             const SoftmaxRules& rules) {
  Program& program = groups.program;
  const View rounded_shifts = converted(program, shifts, rules.compute_dtype);
  const MutableView sums = program.temporary(rules.sum_dtype, shifts.shape);
  if (fuse_softmax(out, data, rounded_shifts, sums, groups, rules)) return;

  const MutableView terms = program.temporary(rules.sum_dtype, data.shape);
  const MutableView shifted = shifted_data(data, rounded_shifts, groups, rules);

  // The last pass needs `data - shift` for a log-softmax, and otherwise the exponentials.
  const bool widens = rules.sum_dtype != rules.compute_dtype;
  const MutableView powers = !rules.log ? shifted
                             : widens   ? program.temporary(rules.compute_dtype, data.shape)
                                        : terms;
  compute(program, powers, Formula::exp, shifted);
  if (widens) cast(program, terms, powers);
  add_up(sums, widens ? terms : powers, groups, rules);
  normalize(out, shifted, sums, terms, groups, rules);
}

void softmax_terms(const MutableView& powers, const View& data, const View& maxima,
                   const Groups& groups, const SoftmaxRules& rules) {
  const MutableView shifted = shifted_data(data, maxima, groups, rules);
  const bool widens = rules.sum_dtype != rules.compute_dtype;
  compute(groups.program, widens ? shifted : powers, Formula::exp, shifted);
  if (widens) cast(groups.program, powers, shifted);
}

void finish_softmax(const MutableView& out, const View& data, const View& maxima,
                    const MutableView& sums, const Groups& groups, const SoftmaxRules& rules) {
  const MutableView shifted = shifted_data(data, maxima, groups, rules);
  if (!rules.log) compute(groups.program, shifted, Formula::exp, shifted);
  normalize(out, shifted, sums, groups.program.temporary(rules.sum_dtype, data.shape), groups,
            rules);
}

}  // namespace strew::segments
