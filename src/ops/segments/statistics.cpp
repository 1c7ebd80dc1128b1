#include <algorithm>
#include <vector>

#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "ops/segments/blockwise.hpp"
#include "ops/segments/groups.hpp"
#include "spec/op_table.hpp"
#include "strew/names.hpp"

// Each statistic as ordinary stages and passes, which every back end runs. This is what defines
// them.

namespace strew::segments {
namespace {

using Kind = Statistic::Kind;

Accumulator accumulator_of(const Reduction& reduction) {
  if (reduction.exact) return Accumulator::exact;
  return reduction.is_wide() ? parse<Accumulator>(name_of(reduction.running))
                             : Accumulator::element;
}

// Each value less its segment's entry.
void subtract_centres(const MutableView& out, const View& values, const View& centres,
                      Groups groups) {
  groups.options.nan = Nan::propagate;
  groups.spread(out, centres);
  subtract(groups.program, out, values, out);
}

// Only a value that is itself NaN is skipped, and not a term such as inf - inf.
void leave_out_skipped(const MutableView& terms, const View& values, const Groups& groups) {
  if (groups.options.nan != Nan::skip) return;
  compute(groups.program, terms, Formula::zero_beside_nan, terms, values);
}

void write_deviations(const MutableView& out, const View& values, const View& means,
                      const Groups& groups) {
  subtract_centres(out, values, means, groups);
  leave_out_skipped(out, values, groups);
}

// All the tables but `counts` are overwritten.
void divide_squares(Program& program, const MutableView& out, bool takes_root,
                    const MutableView& drifts, const MutableView& squares, const View& counts,
                    std::int64_t ddof, const MutableView& spare) {
  const MutableView& excess = spare;
  divide(program, excess, drifts, counts);
  compute(program, excess, Formula::multiply, drifts, excess);
  compute(program, squares, Formula::squares_about_mean, squares, excess);
  const MutableView& freedom = drifts;
  compute(program, freedom, Formula::degrees_of_freedom, counts,
          program.constant(Scalar(static_cast<double>(ddof)), counts.shape));
  divide(program, takes_root ? squares : out, squares, freedom);
  if (takes_root) compute(program, out, Formula::sqrt, squares);
}

void write_powers(const MutableView& out, const View& values, const View& shifts,
                  const Groups& groups) {
  subtract_centres(out, values, shifts, groups);
  compute(groups.program, out, Formula::exp, out);
  leave_out_skipped(out, values, groups);
}

void add_logarithms(Program& program, const MutableView& out, const MutableView& sums,
                    const View& shifts) {
  compute(program, sums, Formula::log, sums);
  compute(program, out, Formula::add, sums, shifts);
}

View shifts_for(Program& program, const View& maxima) {
  const MutableView shifts = program.temporary(DType::float64, maxima.shape);
  compute(program, shifts, Formula::shift_for, maxima);
  return shifts;
}

// Appends the stages of one statistic after another, which share their largest temporaries.
class Summary {
 public:
  Summary(const Groups& groups, const View& data)
      : program_(groups.program), groups_(groups), data_(data) {}

  // Only the last stages write `out`, and those read no input that it could have changed.
  void write(const MutableView& out, const Statistic& statistic) {
    skips_nan_ = statistic.skips_nan;
    table_shape_ = out.shape;
    switch (statistic.kind) {
      case Kind::fold:
        return groups().reduce(out, program_.constant(statistic.fill, table_shape_),
                               data_as(out.dtype), statistic.reduction.op,
                               accumulator_of(statistic.reduction), false);
      case Kind::count:
        return count(out, statistic.fill);
      case Kind::argmin:
      case Kind::argmax:
        return find(out, statistic.kind == Kind::argmin ? Op::min : Op::max, statistic.fill);
      default:
        return write_in_doubles(out, statistic);
    }
  }

 private:
  [[nodiscard]] Groups groups(bool may_skip = true) const {
    Groups own = groups_;
    own.options.nan = may_skip && skips_nan_ ? Nan::skip : Nan::propagate;
    return own;
  }

  MutableView table(DType dtype = DType::float64) {
    return program_.temporary(dtype, table_shape_);
  }

  template <class Number>
  View table_of(Number value) {
    return program_.constant(Scalar(value), table_shape_);
  }

  View data_as(DType dtype) {
    const auto known = std::ranges::find(conversions_, dtype, &View::dtype);
    if (known != conversions_.end()) return *known;
    return conversions_.emplace_back(converted(program_, data_, dtype));
  }

  // Eight bytes for each element of the data, which the next statistic overwrites.
  MutableView terms(DType dtype) {
    if (!terms_) terms_ = program_.temporary(dtype, data_.shape);
    terms_->dtype = dtype;
    return *terms_;
  }

  void mark_numbers(const MutableView& marks, const View& reals) {
    mark_equal(program_, marks, reals, program_.constant(nan_of(reals.dtype), reals.shape),
               Equality::identity, Dims::filled(reals.rank(), 0), 1);
  }

  // 1 for each element that takes part, and else 0.
  View marks() {
    if (!skips_nan_ || kIntegersAndBool.contains(data_.dtype)) {
      return program_.constant(Scalar(std::int64_t{1}), data_.shape);
    }
    const MutableView marks = terms(DType::int64);
    View part = data_;
    part.dtype = part_type(data_.dtype);
    mark_numbers(marks, part);
    if (part.dtype == data_.dtype || data_.shape.contains(0)) return marks;
    part.data = bytes_of(part) + size_of(part.dtype);
    const MutableView imaginary = program_.temporary(DType::int64, data_.shape);
    mark_numbers(imaginary, part);
    program_.add(elementwise(marks, marks, imaginary, Op::min, groups_.options));
    return marks;
  }

  void count(const MutableView& out, const Scalar& fill) {
    groups(false).reduce(out, table_of(std::int64_t{0}), marks(), Op::add);
    replace(out, 0, fill);
  }

  void find(const MutableView& out, Op extreme, const Scalar& fill) {
    const MutableView best = table(data_.dtype);
    groups().reduce(best, program_.constant(identity_of(extreme, data_.dtype), table_shape_), data_,
                    extreme);
    groups(false).find(out, data_, best, Equality::identity, -1);
    replace(out, -1, fill);
  }

  void replace(const MutableView& out, std::int64_t empty, const Scalar& fill) {
    if (read_as<std::int64_t>(fill.bytes.data()) == empty) return;
    fill_where_equal(program_, out, out, table_of(empty), fill);
  }

  void write_in_doubles(const MutableView& out, const Statistic& statistic) {
    const MutableView counts = table(DType::int64);
    count(counts, Scalar(std::int64_t{0}));
    const View values = data_as(out.dtype);
    if (statistic.kind == Kind::logsumexp) {
      log_sum_exp(out, values);
    } else {
      variance(out, values, converted(program_, counts, DType::float64), statistic);
    }
    fill_where_equal(program_, out, counts, table_of(std::int64_t{0}), statistic.fill);
  }

  MutableView sum_of(const View& terms) {
    const MutableView sums = table();
    groups(false).reduce(sums, table_of(0.0), terms, Op::add);
    return sums;
  }

  void variance(const MutableView& out, const View& values, const View& counts,
                const Statistic& statistic) {
    const MutableView doubles = terms(DType::float64);
    cast(program_, doubles, values);
    leave_out_skipped(doubles, values, groups());
    const MutableView means = sum_of(doubles);
    divide(program_, means, means, counts);

    write_deviations(doubles, values, means, groups());
    const MutableView drifts = sum_of(doubles);
    compute(program_, doubles, Formula::multiply, doubles, doubles);
    divide_squares(program_, out, statistic.kind == Kind::std, drifts, sum_of(doubles), counts,
                   statistic.ddof, means);
  }

  void log_sum_exp(const MutableView& out, const View& values) {
    const MutableView maxima = table(values.dtype);
    groups().reduce(maxima, program_.constant(identity_of(Op::max, values.dtype), table_shape_),
                    values, Op::max);
    const View shifts = shifts_for(program_, maxima);
    const MutableView powers = terms(DType::float64);
    write_powers(powers, values, shifts, groups());
    add_logarithms(program_, out, sum_of(powers), shifts);
  }

  Program& program_;
  const Groups& groups_;
  const View& data_;
  std::vector<View> conversions_;
  std::optional<MutableView> terms_;

  // Of the statistic in hand.
  bool skips_nan_ = false;
  Dims table_shape_;
};

}  // namespace

void variance_terms(const MutableView& deviations, const MutableView& squares, const View& values,
                    const View& means, const Groups& groups) {
  write_deviations(deviations, values, means, groups);
  compute(groups.program, squares, Formula::multiply, deviations, deviations);
}

void finish_variance(Program& program, const MutableView& out, Op op, const MutableView& drifts,
                     const MutableView& squares, const View& counts, std::int64_t ddof) {
  divide_squares(program, out, op == Op::std, drifts, squares,
                 converted(program, counts, DType::float64), ddof,
                 program.temporary(DType::float64, out.shape));
}

void log_sum_exp_terms(const MutableView& powers, const View& values, const View& maxima,
                       const Groups& groups) {
  write_powers(powers, values, shifts_for(groups.program, maxima), groups);
}

void finish_log_sum_exp(Program& program, const MutableView& out, const MutableView& sums,
                        const View& maxima) {
  add_logarithms(program, out, sums, shifts_for(program, maxima));
}

void summarize(const Groups& groups, const View& data, std::span<const Statistic> statistics) {
  if (groups.fuse(statistics[0].out.shape, data, {statistics.begin(), statistics.end()})) return;
  Summary summary(groups, data);
  if (statistics.size() == 1) return summary.write(statistics[0].out, statistics[0]);

  std::vector<Request> copies;
  copies.reserve(statistics.size());
  for (const Statistic& statistic : statistics) {
    Statistic alone = statistic;
    alone.out = groups.program.temporary(statistic.out.dtype, statistic.out.shape);
    if (!groups.fuse(alone.out.shape, data, {alone})) summary.write(alone.out, statistic);
    copies.push_back(copy_request(statistic.out, alone.out, groups.options));
  }
  groups.program.add(copies);
}

}  // namespace strew::segments
