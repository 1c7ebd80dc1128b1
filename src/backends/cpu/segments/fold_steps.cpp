#include "backends/cpu/segments/fold_steps.hpp"

#include <algorithm>

#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/segments/terms.hpp"
#include "backends/cpu/tally.hpp"

namespace strew::cpu::segments {
namespace {

using Of = Table::Of;

// Most runs of so many single elements, on average, fill the widest vector.
constexpr std::int64_t kLongRun = 24;

// The kernels of one table.
struct Fold {
  int table;
  const TermFolds* kernels;
  // Takes the place of `kernels`, if set.
  FusedFold fused;
  // They take the data as it lies, and not `Terms`.
  bool reads_data;
  // For those that work out keys.
  KeyRule rule = {};
  // See `SlotTable::counts`.
  std::uint32_t* counts = nullptr;
};

using Folds = InlineVector<Fold, kMostTables>;

// The first offset that is `step` or more. It is usually near, and `*end` is one.
const std::int64_t* first_from(const std::int64_t* first, const std::int64_t* end,
                               std::int64_t step) {
  for (std::int64_t leap = 8; leap < end - first; first += leap, leap *= 2) {
    if (first[leap] >= step) return std::lower_bound(first, first + leap, step);
  }
  return std::lower_bound(first, end, step);
}

// On average.
bool runs_are_under(const Batch& batch, std::int64_t length) {
  const std::int64_t* offsets = batch.groups->offsets;
  const std::int64_t steps = offsets[batch.segments.end] - offsets[batch.segments.begin];
  return steps < length * batch.segments.size();
}

bool has_short_runs(const Batch& batch) {
  return batch.width() > 1 && batch.width() <= kNarrowColumns && runs_are_under(batch, kShortRun);
}

// One pass over the steps, for some tables.
class Pass {
 public:
  Pass(const Batch& batch, const TableList& tables)
      : batch_(batch),
        context_(batch.context),
        data_(batch.matrix(context_.layout.data)),
        width_(batch.width()),
        goes_by_slot_(batch.groups == nullptr || has_short_runs(batch)),
        needs_slots_(batch.groups != nullptr && goes_by_slot_) {
    for (const int number : tables) {
      const Table& table = batch.table(number);
      folds_.push_back(fold_for(number));
      if (folds_.back().reads_data) continue;
      term_width_ = std::max(term_width_, table.has_columns ? width_ : 1);
      needs_slots_ = needs_slots_ || table.center != kNoTable;
    }
  }

  void by_slot(Range steps) const {
    const Ids ids(context_.ids());
    bool met_identity = false;
    // Each thread of a scan would work out the terms of every step, which only single ones repay.
    if (ids.is_plain() && !needs_slots_ && term_width_ <= 1) {
      // From an aligned id on, no vector of them lies in two cache lines.
      if (steps.size() > kBlockElements) {
        const Range unaligned{steps.begin, ids.next_aligned(steps.begin)};
        met_identity = fold_listed(ids, unaligned);
        steps.begin = unaligned.end;
      }
      steps.begin += stream(ids, steps, met_identity);
    }
    if (!steps.empty()) met_identity |= fold_listed(ids, steps);
    if (met_identity) context_.met_identity = true;
  }

  void by_run() const {
    const Groups& groups = *batch_.groups;
    const std::int64_t* offsets = groups.offsets + batch_.segments.begin;
    const std::int64_t* end = groups.offsets + batch_.segments.end;
    const StepList all{groups.order, 0, *end};
    // A kernel takes wide rows in strips, which must not lie far apart in time.
    std::int64_t length =
        width_ > 1 ? std::clamp<std::int64_t>(8192 / width_, 8, kBlockElements) : *end;
    if (term_width_ > 0) length = std::min(length, rows_per_block(term_width_));
    const std::int64_t* first = offsets;
    Range{*offsets, *end}.for_each_piece(length, [&](Range some) {
      while (first[1] <= some.begin) ++first;
      const std::int64_t* last = first_from(first + 1, end, some.end);
      const Runs runs{first, last - first, some.begin};
      if (needs_slots_) context_.kernels().list_slots(batch_.buffers.slots, runs, some.size());
      Batch part = batch_;
      part.states = batch_.states.from_slot(first - offsets);
      Terms terms(part, data_, all.part(some), batch_.buffers.slots);
      for (const Fold& fold : folds_) {
        const ListedRows rows = rows_for(fold, terms, all.part(some));
        if (fold.fused != nullptr) {
          fold_fused(fold, part.states, runs, rows, all.part(some));
        } else if (goes_by_slot_) {
          fold.kernels->by_slot(slot_table(fold, part.states, all.part(some).origin()),
                                batch_.buffers.slots, rows);
        } else {
          fold.kernels->by_run(part.states.at(fold.table), runs, rows);
        }
      }
      first = last - 1;
    });
  }

 private:
  [[nodiscard]] Fold fold_for(int number) const {
    const Table& table = batch_.table(number);
    const SegmentKernels& kernels = context_.kernels();
    Fold fold{number, &kernels.folds(table.op, table.state), nullptr, false};
    const Groups* groups = batch_.groups;
    const bool is_readable =
        width_ > 1 ? data_.has_contiguous_rows(width_)
                   : data_.is_dense(1) && (groups == nullptr || groups->order == nullptr);
    // A conversion to the states' own type rounds no more than widening does.
    if (!is_readable || (table.input != data_.dtype && table.input != table.state)) return fold;
    if (!goes_by_slot_) {
      fold.fused = fused_for(table);
    } else if (width_ > 1 && maps(table)) {
      return mapping_fold(number);
    }
    fold.reads_data = fold.fused != nullptr;
    if (table.of != Of::values || table.skips_nan || fold.reads_data) return fold;
    fold.reads_data = table.input == data_.dtype && size_of(table.state) == size_of(data_.dtype);
    const TermFolds* widening = kernels.widening_folds(table.state, data_.dtype);
    if (!goes_by_slot_ || table.op != Op::add || widening == nullptr) return fold;
    return {number, widening, nullptr, true};
  }

  // Whether a fold by slot can work out the table's terms from the data as it goes.
  [[nodiscard]] bool maps(const Table& table) const {
    return (table.of == Of::keys || table.of == Of::ranks) && table.input == data_.dtype &&
           !table.zeros_tie &&
           (data_.dtype == DType::float32 ||
            (data_.dtype == DType::float64 && table.of == Of::keys));
  }

  [[nodiscard]] Fold mapping_fold(int number) const {
    const Table& table = batch_.table(number);
    const SegmentKernels& kernels = context_.kernels();
    return {number,
            table.of == Of::keys ? kernels.key_folds[by_word(data_.dtype)] : kernels.rank_folds,
            nullptr, true, table.key_rule()};
  }

  [[nodiscard]] FusedFold fused_for(const Table& table) const {
    const SegmentKernels& kernels = context_.kernels();
    if ((table.input != data_.dtype && table.of != Of::values) || table.zeros_tie) return nullptr;
    if (width_ == 1 && table.of == Of::keys && size_of(data_.dtype) >= 4)
      return kernels.greatest_single_keys[by_word(data_.dtype)];
    if (data_.dtype != DType::float32) return nullptr;
    if (width_ == 1 && table.of == Of::ranks && !runs_are_under(batch_, kLongRun))
      return kernels.greatest_single_ranks;
    const bool sums_doubles =
        !table.skips_nan && table.state == DType::float64 && table.op == Op::add;
    if (width_ == 1 && sums_doubles && table.of == Of::values) return kernels.sum_singles;
    if (width_ < kLookupLanes) return nullptr;
    if (table.of == Of::keys) return kernels.greatest_keys;
    if (table.of == Of::ranks) return kernels.greatest_ranks;
    if (!sums_doubles) return nullptr;
    if (table.of == Of::values) return kernels.sum_rows;
    return table.of == Of::deviations || table.of == Of::squares ? kernels.sum_deviations : nullptr;
  }

  ListedRows rows_for(const Fold& fold, Terms& terms, StepList steps) const {
    const Table& table = batch_.table(fold.table);
    const bool reads_first = fold.table == folds_[0].table && table.center == kNoTable;
    const ListedRows rows =
        fold.reads_data
            ? Buffers::in_place(data_, steps, width_, reads_first && !context_.data_is_near)
            : terms.listed(table);
    tally(context_.counters, &Counters::elements, rows.count * rows.width);
    if (rows.width > 1)
      tally(context_.counters, &Counters::vector_elements, rows.count * rows.width);
    return rows;
  }

  void fold_fused(const Fold& fold, const States& states, const Runs& runs, const ListedRows& rows,
                  StepList steps) const {
    const Table& table = batch_.table(fold.table);
    if (table.of == Of::squares) return;  // with the deviations, which come just before
    const bool has_center = table.of == Of::deviations;
    fold.fused({states.at(fold.table), has_center ? states.at(fold.table + 1) : nullptr,
                has_center ? states.at(table.center) : nullptr, table.key_rule(), steps.origin()},
               runs, rows);
  }

  [[nodiscard]] Upcoming upcoming(Range steps, const Fold& first) const {
    if (width_ > 1) return {data_.first, 0};
    // A map reads the next block all at once.
    const std::int64_t ahead = first.reads_data ? kBlockElements / 4 : kBlockElements;
    return {data_.first + (steps.begin + ahead) * data_.unit, data_.unit};
  }

  [[nodiscard]] SlotTable slot_table(const Fold& fold, const States& states,
                                     std::uint32_t first_step = 0) const {
    return {states.at(fold.table), batch_.is_cold, fold.rule, first_step, fold.counts};
  }

  // Returns whether it may have met the identity.
  [[nodiscard]] bool fold_listed(const Ids& ids, Range steps) const {
    const Buffers& buffers = batch_.buffers;
    const std::int64_t length = rows_per_block(std::max<std::int64_t>(term_width_, 1));
    bool met_identity = false;
    for (Range some{0, steps.begin}; some.end < steps.end && !context_.refused;) {
      some = {some.end, std::min(steps.end, some.end + kMostSelected)};
      const StepList landed = ids.select(some, batch_.segments, buffers.slots, buffers.steps,
                                         upcoming(some, folds_[0]));
      Range{0, landed.count}.for_each_piece(length, [&](Range rows) {
        const std::uint32_t* slots = buffers.slots + rows.begin;
        Terms terms(batch_, data_, landed.part(rows), slots);
        for (const Fold& fold : folds_)
          met_identity |=
              fold.kernels->by_slot(slot_table(fold, batch_.states, landed.part(rows).origin()),
                                    slots, rows_for(fold, terms, landed.part(rows)));
      });
    }
    return met_identity;
  }

  // A mean's stream counts as it sums, so that the ids are checked and chosen only once.
  [[nodiscard]] Folds with_counts_in_a_sum() const {
    const auto* counts = std::ranges::find_if(folds_, [&](const Fold& fold) {
      return batch_.table(fold.table).of == Of::ones && !batch_.table(fold.table).skips_nan;
    });
    const auto* sum = std::ranges::find_if(folds_, [&](const Fold& fold) {
      return batch_.table(fold.table).op == Op::add &&
             batch_.table(fold.table).state == DType::float64;
    });
    if (counts == folds_.end() || sum == folds_.end()) return folds_;
    Folds folds;
    for (const Fold& fold : folds_) {
      if (&fold != counts) folds.push_back(fold);
      if (&fold == sum)
        folds.back().counts = reinterpret_cast<std::uint32_t*>(batch_.states.at(counts->table));
    }
    return folds;
  }

  // Folds straight from the ids for as long as the kernels can, and returns how many steps that
  // was. They all stop at the same step. Of rows, only sums and the folds that work out their own
  // keys have a stream; the others must not come here.
  std::int64_t stream(const Ids& ids, Range steps, bool& met_identity) const {
    const auto multiplies = [&](const Fold& fold) {
      return batch_.table(fold.table).op == Op::mul;
    };
    if (width_ > 1 && std::ranges::any_of(folds_, multiplies)) return 0;
    const std::int64_t segments = context_.layout.segments;
    const SelectedRange range{
        .first = batch_.segments.begin,
        .end = batch_.segments.end,
        .segments = segments,
        .takes_all = batch_.stretch.has_value() || batch_.segments.size() == segments};
    Folds folds = with_counts_in_a_sum();
    // Single ranks have a stream of their own, but only for a batch that takes every step.
    if (width_ == 1 && range.takes_all && !batch_.is_cold && data_.is_dense(1)) {
      for (Fold& fold : folds) {
        const Table& table = batch_.table(fold.table);
        if (table.of == Of::ranks && maps(table)) fold = mapping_fold(fold.table);
      }
    }
    const std::int64_t length =
        folds.size() == 1 && folds[0].reads_data ? steps.size() : kBlockElements;
    std::int64_t next = steps.begin;
    for (bool goes_on = true; goes_on && next < steps.end;) {
      const Range some{next, std::min(steps.end, next + length)};
      Terms terms(batch_, data_, consecutive(some), nullptr);
      Streamed done{};
      for (const Fold& fold : folds) {
        done = fold.kernels->stream[ids.kernel()](slot_table(fold, batch_.states), ids.span(some),
                                                  range, rows_for(fold, terms, consecutive(some)),
                                                  upcoming(some, folds[0]));
        met_identity |= done.met_identity;
      }
      next += done.steps;
      goes_on = done.steps == some.size();
    }
    tally(context_.counters, &Counters::steps_resolved, next - steps.begin);
    return next - steps.begin;
  }

  const Batch& batch_;
  const Context& context_;
  const Matrix data_;
  const std::int64_t width_;
  // Each term is folded into its slot in memory, and not with the rest of its run in registers.
  const bool goes_by_slot_;
  Folds folds_;
  // Of the widest terms that pass through a buffer, or 0 if none do.
  std::int64_t term_width_ = 0;
  bool needs_slots_;
};

}  // namespace

void fold_steps(const Batch& batch, const TableList& tables, Range steps) {
  const Pass pass(batch, tables);
  return batch.groups != nullptr ? pass.by_run() : pass.by_slot(steps);
}

}  // namespace strew::cpu::segments
