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
      folds_[number] = context_.kernels.folds(table.op, table.state);
      if (table.has_columns) width_ = batch.width();
      needs_slots_ = needs_slots_ || table.center != kNoTable;
      reads_in_place_ = reads_in_place_ && Terms::are_data(table, data_, batch.width());
    }
  }

  void by_slot(Range steps) const {
    const Ids ids(context_);
    const Buffers& buffers = batch_.buffers;
    // Short blocks of single elements let the reading of one overlap the folding of another.
    const std::int64_t length = width_ == 1 ? kMostSelected / 4 : kMostSelected;
    if (can_stream(ids)) steps.begin += stream(ids, steps, reads_in_place_ ? steps.size() : length);
    for (Range some{0, steps.begin}; some.end < steps.end && !context_.refused;) {
      some = {some.end, std::min(steps.end, some.end + length)};
      const StepList landed =
          ids.select(some, batch_.segments, buffers.slots, buffers.steps, upcoming(some));
      Range{0, landed.count}.for_each_piece(block_rows(), [&](Range rows) {
        const std::uint32_t* slots = buffers.slots + rows.begin;
        Terms terms(batch_, data_, landed.part(rows), slots);
        for (const int table : tables_) {
          folds_[table].by_slot(batch_.states.at(table), slots, counted(terms, table),
                                batch_.is_cold);
        }
      });
    }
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
      for (const int table : tables_)
        folds_[table].by_run(part.states.at(table), runs, counted(terms, table));
      first = last - 1;
    });
  }

 private:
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
    constexpr std::int64_t kStepsAhead = 512;
    if (batch_.width() > 1) return {data_.first, 0};
    return {data_.first + (steps.begin + kStepsAhead) * data_.unit, data_.unit};
  }

  ListedRows counted(Terms& terms, int table) const {
    const ListedRows rows = terms.listed(batch_.table(table));
    context_.count(&Counters::elements, rows.count * rows.width);
    if (rows.width > 1) context_.count(&Counters::vector_elements, rows.count * rows.width);
    return rows;
  }

  [[nodiscard]] bool can_stream(const Ids& ids) const {
    return ids.is_plain() && !needs_slots_ && !batch_.is_cold && width_ == 1 &&
           batch_.segments.size() == context_.layout.segments;
  }

  // Folds straight from the ids, since listing their slots would cost a fifth as much again. Stops
  // at an id that names no segment, and returns how many steps it took.
  [[nodiscard]] std::int64_t stream(const Ids& ids, Range steps, std::int64_t length) const {
    std::int64_t next = steps.begin;
    for (bool goes_on = true; goes_on && next < steps.end;) {
      const Range some{next, std::min(steps.end, next + length)};
      Terms terms(batch_, data_, consecutive(some), nullptr);
      std::int64_t taken = 0;
      for (const int table : tables_) {
        taken = folds_[table].stream[ids.kernel()](
            batch_.states.at(table), batch_.segments.size(), ids.span(some).data,
            terms.listed(batch_.table(table)), upcoming(some));
      }
      next += taken;
      goes_on = taken == some.size();
    }
    context_.count(&Counters::steps_resolved, next - steps.begin);
    context_.count(&Counters::elements, (next - steps.begin) * tables_.size());
    return next - steps.begin;
  }

  const Batch& batch_;
  const Context& context_;
  const TableList& tables_;
  const Matrix data_;
  std::array<TermFolds, kMostTables> folds_;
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
      batch.context.kernels.to_keys[by_size(old.dtype)](states, values, count,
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
  // As one wide row.
  static constexpr std::uint32_t kZeros[1 + kListPadding] = {};
  const std::int64_t width = batch.segments.size() * other.width(number);
  batch.context.kernels.folds(table.op, table.state)
      .by_slot(batch.states.at(number), kZeros, {other.at(number), 0, kZeros, 1, width}, false);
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
      if (finisher.does_without_counts(is_run_length(batch, counts))) {
        finisher.finish();
        continue;
      }
      fill({counts});
      counted.push_back(counts);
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
