#include "backends/cpu/segments/fold.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cpu/segments/finish.hpp"
#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/segments/terms.hpp"
#include "spec/statistic.hpp"

namespace strew::cpu::segments {
namespace {

using Of = Table::Of;

// One pass over the steps, for some tables.
class Pass {
 public:
  Pass(const Batch& batch, const TableList& tables)
      : batch_(batch),
        context_(batch.context),
        tables_(tables),
        data_(batch.matrix(context_.layout.data)) {
    for (const int number : tables) {
      const Table& table = batch.table(number);
      folds_[number] = &context_.kernels.folds(table.op, table.state);
      if (table.has_columns) width_ = batch.width();
      row_folds_[number] = row_fold(table);
      needs_slots_ = needs_slots_ || (table.center != kNoTable && row_folds_[number] == nullptr);
      reads_in_place_ = reads_in_place_ && (row_folds_[number] != nullptr ||
                                            Terms::are_data(table, data_, batch.width()));
    }
  }

  void by_slot(Range steps) const {
    const Ids ids(context_);
    bool met_identity = false;
    if (ids.is_plain() && !needs_slots_ && width_ <= 2 * kLookupLanes) {
      // No vector of ids then lies in two cache lines.
      const std::int64_t aligned =
          steps.size() > kBlockElements ? ids.next_aligned(steps.begin) : steps.begin;
      met_identity = fold_listed(ids, {steps.begin, aligned});
      steps.begin = aligned + stream(ids, {aligned, steps.end}, met_identity);
    }
    if (fold_listed(ids, steps) || met_identity) context_.met_identity = true;
  }

  void by_run() const {
    const Groups& groups = *batch_.groups;
    const std::int64_t* offsets = groups.offsets + batch_.segments.begin;
    const std::int64_t* end = groups.offsets + batch_.segments.end;
    const StepList all{groups.order, 0, *end};
    const bool has_no_blocks = reads_in_place_ && width_ == 1 && groups.order == nullptr;
    const std::int64_t* first = offsets;
    Range{*offsets, *end}.for_each_piece(has_no_blocks ? *end : block_rows(), [&](Range some) {
      while (first[1] <= some.begin) ++first;
      const std::int64_t* last = first_from(first + 1, end, some.end);
      const Runs runs{first, last - first, some.begin};
      if (needs_slots_) context_.kernels.list_slots(batch_.buffers.slots, runs, some.size());
      Batch part = batch_;
      part.states = batch_.states.from_slot(first - offsets);
      Terms terms(part, data_, all.part(some), batch_.buffers.slots);
      for (const int table : tables_) {
        if (row_folds_[table] != nullptr) {
          fold_rows(part.states, table, runs, all.part(some));
        } else {
          folds_[table]->by_run(part.states.at(table), runs, counted(terms, table));
        }
      }
      first = last - 1;
    });
  }

 private:
  // Null where the terms must go through a buffer.
  [[nodiscard]] FloatRowFold row_fold(const Table& table) const {
    const SegmentKernels& kernels = context_.kernels;
    if (batch_.groups == nullptr || data_.dtype != DType::float32 || table.input != data_.dtype ||
        batch_.width() < kLookupLanes || !data_.has_contiguous_rows(batch_.width()) ||
        table.zeros_tie) {
      return nullptr;
    }
    if (table.of == Of::keys) return kernels.greatest_keys;
    if (table.of == Of::ranks) return kernels.greatest_ranks;
    if (table.skips_nan || table.state != DType::float64 || table.op != Op::add) return nullptr;
    if (table.of == Of::values) return kernels.sum_rows;
    return table.of == Of::deviations || table.of == Of::squares ? kernels.sum_deviations : nullptr;
  }

  void fold_rows(const States& states, int number, const Runs& runs, StepList steps) const {
    const Table& table = batch_.table(number);
    if (table.of == Of::squares) return;  // with the deviations, which come just before
    const bool has_center = table.of == Of::deviations;
    const RowTables tables{states.at(number), has_center ? states.at(number + 1) : nullptr,
                           has_center ? states.at(table.center) : nullptr, table.key_rule(),
                           static_cast<std::uint32_t>(steps.listed == nullptr ? steps.first : 0)};
    const bool is_cold = number == tables_[0] && !has_center;
    row_folds_[number](tables, runs, Buffers::in_place(data_, steps, width_, is_cold));
    context_.count(&Counters::elements, steps.count * width_);
    context_.count(&Counters::vector_elements, steps.count * width_);
  }

  // The first offset that is `step` or more. It is usually near, and `*end` is one.
  static const std::int64_t* first_from(const std::int64_t* first, const std::int64_t* end,
                                        std::int64_t step) {
    for (std::int64_t leap = 8; leap < end - first; first += leap, leap *= 2) {
      if (first[leap] >= step) return std::lower_bound(first, first + leap, step);
    }
    return std::lower_bound(first, end, step);
  }

  [[nodiscard]] std::int64_t block_rows() const {
    if (!reads_in_place_) return rows_per_block(width_);
    // A kernel takes wide rows in strips, which must not lie far apart in time.
    return std::clamp<std::int64_t>(8192 / width_, 8, kBlockElements);
  }

  [[nodiscard]] Upcoming upcoming(Range steps) const {
    // As far as the next block, which a map will read all at once.
    const std::int64_t ahead = reads_in_place_ ? kMostSelected / 2 : kBlockElements;
    if (batch_.width() > 1) return {data_.first, 0};
    return {data_.first + (steps.begin + ahead) * data_.unit, data_.unit};
  }

  ListedRows counted(Terms& terms, int table) const {
    const ListedRows rows = terms.listed(batch_.table(table));
    context_.count(&Counters::elements, rows.count * rows.width);
    if (rows.width > 1) context_.count(&Counters::vector_elements, rows.count * rows.width);
    return rows;
  }

  [[nodiscard]] SlotTable slot_table(int table) const {
    return {batch_.states.at(table), batch_.is_cold};
  }

  // Returns whether it may have met the identity.
  [[nodiscard]] bool fold_listed(const Ids& ids, Range steps) const {
    const Buffers& buffers = batch_.buffers;
    bool met_identity = false;
    for (Range some{0, steps.begin}; some.end < steps.end && !context_.refused;) {
      some = {some.end, std::min(steps.end, some.end + kMostSelected)};
      const StepList landed =
          ids.select(some, batch_.segments, buffers.slots, buffers.steps, upcoming(some));
      Range{0, landed.count}.for_each_piece(block_rows(), [&](Range rows) {
        const std::uint32_t* slots = buffers.slots + rows.begin;
        Terms terms(batch_, data_, landed.part(rows), slots);
        for (const int table : tables_)
          met_identity |= folds_[table]->by_slot(slot_table(table), slots, counted(terms, table));
      });
    }
    return met_identity;
  }

  [[nodiscard]] const TermStream* widening_streams(const Table& table) const {
    const bool is_plain_sum = table.of == Of::values && table.op == Op::add && !table.skips_nan;
    // A conversion to the states' own type rounds no more than widening does.
    const bool only_widens = table.input == data_.dtype || table.input == table.state;
    if (!is_plain_sum || !only_widens || !kFloats.contains(table.state) || width_ > 1 ||
        !data_.is_dense(1))
      return nullptr;
    return context_.kernels.widening_streams(table.state, data_.dtype);
  }

  // Folds straight from the ids for as long as the kernels can, and returns how many steps that
  // was. Each thread of a scan would work out the terms of every step, which only single ones
  // repay.
  std::int64_t stream(const Ids& ids, Range steps, bool& met_identity) const {
    if (width_ > 1 && (!reads_in_place_ || tables_.size() > 1)) return 0;
    const SelectedRange range{batch_.segments.begin, batch_.segments.end, context_.layout.segments};
    const TermStream* widening = widening_streams(batch_.table(tables_[0]));
    const bool has_blocks = tables_.size() > 1 || (!reads_in_place_ && widening == nullptr);
    const std::int64_t length = has_blocks ? kBlockElements : steps.size();
    std::int64_t next = steps.begin;
    for (bool goes_on = true; goes_on && next < steps.end;) {
      const Range some{next, std::min(steps.end, next + length)};
      Terms terms(batch_, data_, consecutive(some), nullptr);
      // The kernels of one width all stop at the same step.
      Streamed done{};
      for (const int table : tables_) {
        const bool widens = table == tables_[0] && widening != nullptr;
        const ListedRows rows = widens ? Buffers::in_place(data_, consecutive(some), 1, true)
                                       : terms.listed(batch_.table(table));
        done = (widens ? widening : folds_[table]->stream)[ids.kernel()](
            slot_table(table), ids.span(some), range, rows, upcoming(some));
        met_identity |= done.met_identity;
      }
      next += done.steps;
      goes_on = done.steps == some.size();
    }
    context_.count(&Counters::steps_resolved, next - steps.begin);
    context_.count(&Counters::elements, (next - steps.begin) * tables_.size() * width_);
    return next - steps.begin;
  }

  const Batch& batch_;
  const Context& context_;
  const TableList& tables_;
  const Matrix data_;
  std::array<const TermFolds*, kMostTables> folds_;
  std::array<FloatRowFold, kMostTables> row_folds_;
  // Of the widest terms.
  std::int64_t width_ = 1;
  bool needs_slots_ = false;
  bool reads_in_place_ = true;
};

// Calls `visit(slots, count of elements)` on blocks of the batch's slots.
template <class Visit>
void for_each_block(const Batch& batch, Visit visit) {
  Range{0, batch.segments.size()}.for_each_piece(rows_per_block(batch.width()), [&](Range slots) {
    visit(slots, slots.size() * batch.width());
  });
}

void start_from(const Batch& batch, int number, const Operand& operand) {
  const Table& table = batch.table(number);
  const Matrix old = batch.matrix(operand).from_row(batch.segments.begin);
  const Buffers& buffers = batch.buffers;
  for_each_block(batch, [&](Range slots, std::int64_t count) {
    const std::byte* values = buffers.read(buffers.packed, old, consecutive(slots), batch.width());
    std::byte* states = batch.states.at(number, slots.begin);
    if (table.of == Of::keys) {
      batch.context.kernels.to_keys[by_size(old.dtype)](states, Buffers::one_row(values, count),
                                                        table.key_rule(true));
    } else if (buffers.convert(states, table.state, values, old.dtype, count) == values) {
      std::memcpy(states, values, static_cast<std::size_t>(count * size_of(table.state)));
    }
  });
}

void derive(const Batch& batch, int number) {
  const Table& table = batch.table(number);
  if (table.of == Of::given) return start_from(batch, number, table.start->shifts);
  const SegmentKernels& kernels = batch.context.kernels;
  const Buffers& buffers = batch.buffers;
  for_each_block(batch, [&](Range slots, std::int64_t count) {
    std::byte* states = batch.states.at(number, slots.begin);
    const std::byte* centers = batch.states.at(table.center, slots.begin);
    if (table.of == Of::means)
      return kernels.divide(states, centers, counts_as_doubles(batch, table.counts, slots), count);
    const Table& keys = batch.table(table.center);
    kernels.from_keys[by_size(keys.input)](buffers.terms, centers, count, keys.key_rule());
    const std::byte* maxima =
        buffers.convert(buffers.widened, DType::float64, buffers.terms, keys.input, count);
    for (std::int64_t at = 0; at < count * std::int64_t{sizeof(double)}; at += sizeof(double))
      write_at(states + at, shift_for(read_as<double>(maxima + at)));
  });
}

bool is_run_length(const Batch& batch, int table) {
  return batch.groups != nullptr && batch.table(table).of == Of::ones &&
         !batch.table(table).skips_nan;
}

void write_run_lengths(const Batch& batch, int table) {
  const std::int64_t* offsets = batch.groups->offsets + batch.segments.begin;
  auto* counts = reinterpret_cast<std::uint32_t*>(batch.states.at(table));
#pragma GCC unroll 4
  for (std::int64_t slot = 0, slots = batch.segments.size(); slot < slots; ++slot)
    counts[slot] = static_cast<std::uint32_t>(offsets[slot + 1] - offsets[slot]);
}

// Only -0s add up to -0, and only the lowest keys have that maximum. So unless a row of terms began
// with the identity, a segment's first state tells whether it is empty, and stands in for its
// count.
bool mark_reached(const Batch& batch, const Ingredients& needs) {
  const Table& table = batch.table(needs.main);
  if (batch.groups != nullptr || batch.context.met_identity || table.op == Op::mul ||
      table.identity() == 0 || batch.states.width(needs.counts) > 1) {
    return false;
  }
  const Buffers& buffers = batch.buffers;
  Range{0, batch.segments.size()}.for_each_piece(kBlockElements, [&](Range slots) {
    batch.context.kernels.differ[by_word(table.state)](
        batch.states.at(needs.counts, slots.begin),
        buffers.read(buffers.packed, batch.states.matrix(needs.main), consecutive(slots), 1),
        buffers.fill(buffers.spare, table.identity(), table.state, slots.size()), slots.size());
  });
  return true;
}

TableList tables_of(const Recipe& recipe, Phase phase) {
  TableList tables;
  for (int table = 0; table < std::ssize(recipe.tables); ++table) {
    if (recipe.tables[table].phase == phase) tables.push_back(table);
  }
  return tables;
}

}  // namespace

void start_table(const Batch& batch, int number, bool is_first_copy) {
  const Table& table = batch.table(number);
  if (table.start != nullptr && is_first_copy) return start_from(batch, number, table.start->old);
  batch.buffers.fill(batch.states.at(number), table.identity(), table.state,
                     batch.segments.size() * batch.states.width(number));
}

void merge_table(const Batch& batch, const States& other, int number) {
  const Table& table = batch.table(number);
  const ListedRows all =
      Buffers::one_row(other.at(number), batch.segments.size() * other.width(number));
  batch.context.kernels.folds(table.op, table.state)
      .by_slot({batch.states.at(number), false}, all.rows, all);
}

void fold_steps(const Batch& batch, const TableList& tables, Range steps) {
  const Pass pass(batch, tables);
  return batch.groups != nullptr ? pass.by_run() : pass.by_slot(steps);
}

void reduce(const Batch& batch, FillTables fill) {
  const Context& context = batch.context;
  const Recipe& recipe = context.recipe;
  const auto fill_all = [&](const TableList& tables) {
    if (!tables.empty()) fill(tables);
    return !context.refused;
  };
  if (!fill_all(tables_of(recipe, Phase::first))) return;
  for (const int table : tables_of(recipe, Phase::between)) derive(batch, table);
  if (!fill_all(tables_of(recipe, Phase::second))) return;

  TableList counted;
  for (std::size_t output = 0; output < recipe.ingredients.size(); ++output) {
    Finisher finisher(batch, output);
    const int counts = recipe.ingredients[output].counts;
    if (counts != kNoTable && batch.table(counts).phase == Phase::on_demand &&
        !counted.contains(counts)) {
      if (finisher.needs_no_witness()) {
        finisher.finish();
        continue;
      }
      if (!mark_reached(batch, recipe.ingredients[output])) {
        fill({counts});
        counted.push_back(counts);
      }
    }
    finisher.use_counts();
    finisher.finish();
  }
}

void reduce(const Batch& batch) {
  reduce(batch, [&](const TableList& tables) {
    TableList folded;
    for (const int table : tables) {
      if (is_run_length(batch, table)) {
        write_run_lengths(batch, table);
      } else {
        start_table(batch, table);
        folded.push_back(table);
      }
    }
    if (!folded.empty()) fold_steps(batch, folded, {0, batch.context.layout.steps});
  });
}

}  // namespace strew::cpu::segments
