#include "backends/cpu/segments/tables.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cpu/segments/finish.hpp"
#include "backends/cpu/segments/fold_steps.hpp"
#include "spec/statistic.hpp"

namespace strew::cpu::segments {
namespace {

using Of = Table::Of;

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
      batch.context.kernels().to_keys[by_size(old.dtype)](states, Buffers::one_row(values, count),
                                                          table.key_rule(true));
    } else if (buffers.convert(states, table.state, values, old.dtype, count) == values) {
      std::memcpy(states, values, static_cast<std::size_t>(count * size_of(table.state)));
    }
  });
}

void derive(const Batch& batch, int number) {
  const Table& table = batch.table(number);
  if (table.of == Of::given) return start_from(batch, number, table.start->shifts);
  const SegmentKernels& kernels = batch.context.kernels();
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
  const ListedRows all =
      Buffers::one_row(other.at(number), batch.segments.size() * other.width(number));
  batch.context.kernels()
      .folds(table.op, table.state)
      .by_slot({batch.states.at(number), false}, all.rows, all);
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
      if (finisher.does_without_counts()) {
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
  const Range steps = batch.stretch.value_or(Range{0, batch.context.layout.steps});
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
    if (!folded.empty()) fold_steps(batch, folded, steps);
  });
}

}  // namespace strew::cpu::segments
