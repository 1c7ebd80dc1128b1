#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "runtime/passes.hpp"
#include "runtime/program.hpp"
#include "spec/statistic.hpp"

namespace strew::segments {

/// A plain scatter and gather with the form (slices or elements) and index rules of `rules`.
struct GroupOperators {
  constexpr explicit GroupOperators(const Operator& rules)
      : fold{.name = rules.name,
             .native = rules.native,
             .form = rules.form,
             .negative = rules.negative,
             .nan = rules.nan,
             .index_types = rules.index_types,
             .advice = rules.advice,
             .target_name = rules.target_name,
             .indices_name = rules.indices_name,
             .takes_first = rules.takes_first},
        spread(fold) {
    spread.direction = Direction::gather;
  }

  Operator fold;
  Operator spread;
};

/// Maps data to a *table*, which has one entry per group. With ids [1, 0, 1], `reduce` by `add`
/// takes data [a, b, c] to the table [b, a + c], and `spread` takes [p, q] to [q, p, q]. Each
/// member appends stages to `program`.
struct Groups {
  Program& program;
  const GroupOperators& operators;
  View ids;
  int axis = 0;
  Options options;
  /// CSR offsets along axis 0, which stand for `ids` in `fuse` and `find_improvement`. Only the
  /// shape and strides of `ids` count then, and they are those of dense ids, broadcast to the data.
  std::optional<View> offsets = std::nullopt;

  /// `table` becomes `start` with `data` folded in.
  void reduce(const MutableView& table, const View& start, const View& data, Op op,
              Accumulator accumulator = Accumulator::unset, bool include_self = true) const;

  /// Appends one stage that writes `statistics` of `data`, in tables of `table_shape`. False, with
  /// nothing appended, if the back end has none.
  [[nodiscard]] bool fuse(const Dims& table_shape, const View& data,
                          std::vector<Statistic> statistics) const;

  /// Gives each element of `out` its group's entry.
  void spread(const MutableView& out, const View& table,
              const std::optional<Scalar>& fill = std::nullopt) const;

  /// Writes to the int64 `out` the first position in each group at which `data` equals that group's
  /// entry in `table`, or `none`, which is -1 or above every position.
  void find(const MutableView& out, const View& data, const View& table, Equality equality,
            std::int64_t none) const;

  /// For `extremes` that are `start` with the numbers in `data` folded in: writes the first
  /// position in each group of the value that beat `start`, or else the extent of `axis`. Zeros
  /// tie.
  void find_improvement(const MutableView& out, const View& data, const View& extremes,
                        const View& start, Op extreme) const;

  /// Writes those `extremes`, and any `positions`, in one pass, where every group starts from
  /// `worst`. False, with nothing appended, if the back end has no such pass.
  [[nodiscard]] bool fuse_extremes(const MutableView& extremes,
                                   const std::optional<MutableView>& positions, const View& data,
                                   const Scalar& worst, Op extreme) const;
};

/// Writes each statistic of `data`, which has its caller's dtype. All but the values of the ids has
/// been checked, and `groups.options` has its `negative` and `bounds`. The outputs are apart from
/// each other and may overlap the inputs; if an id is refused, none is written.
void summarize(const Groups& groups, const View& data, std::span<const Statistic> statistics);

struct SoftmaxRules {
  bool log = false;
  /// What `data - shift` and its exponential are rounded to.
  DType compute_dtype = DType::float32;
  /// What each sum of exponentials is rounded to: `compute_dtype` or a wider type.
  DType sum_dtype = DType::float32;
  /// What holds such a sum while it runs.
  Accumulator accumulator = Accumulator::element;
  /// Added to each sum before its logarithm is taken.
  double epsilon = 0;
  /// For skipped elements, if there can be any.
  std::optional<double> fill = std::nullopt;
};

/// exp(data - shift) over its sum in each group. `shifts` is a table of the dtype of `data`. `out`
/// is written last, and may overlap anything.
void softmax(const MutableView& out, const View& data, const View& shifts, const Groups& groups,
             const SoftmaxRules& rules);

// The same in parts, for data that comes a block at a time: see `blockwise.hpp`.

/// `powers` has `rules.sum_dtype`.
void softmax_terms(const MutableView& powers, const View& data, const View& maxima,
                   const Groups& groups, const SoftmaxRules& rules);

/// Writes one block of the result. `sums` is overwritten.
void finish_softmax(const MutableView& out, const View& data, const View& maxima,
                    const MutableView& sums, const Groups& groups, const SoftmaxRules& rules);

}  // namespace strew::segments
