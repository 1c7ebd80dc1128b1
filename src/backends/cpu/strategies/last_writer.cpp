#include "backends/cpu/pipeline/apply_block.hpp"
#include "backends/cpu/pipeline/steps.hpp"

// Under `set` only a destination's last update shows. Each stretch of the steps notes its last one
// per key in a table of its own, and the last table with an entry names the row to copy.

namespace strew::cpu {
namespace {

void fill_table(const RunContext& context, std::int64_t index) {
  std::uint32_t* table = context.scratch.tables + index * context.nest.keys.count;
  std::fill_n(table, context.nest.keys.count, 0);
  const Range steps = Range{0, context.nest.step_count()}.part(index, context.schedule.tables);
  const auto note = [table](Block& block) {
    const std::int64_t count = block.count;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      table[block.keys[i]] = static_cast<std::uint32_t>(block.positions[i] + 1);
    }
  };
  resolve_steps(context, {steps}, {note, all_keys(context)});
}

void list_winners(const RunContext& context, Range keys, Block& block) {
  const std::int64_t count = keys.size();
  std::fill_n(block.positions, count, 0);
  for (std::int64_t index = 0; index < context.schedule.tables; ++index) {
    const std::uint32_t* entries =
        context.scratch.tables + index * context.nest.keys.count + keys.begin;
    for (std::int64_t i = 0; i < count; ++i) {
      block.positions[i] = entries[i] != 0 ? entries[i] : block.positions[i];
    }
  }
  std::int64_t winners = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t entry = block.positions[i];
    block.keys[winners] = keys.begin + i;
    block.positions[winners] = entry - 1;
    winners += entry != 0 ? 1 : 0;
  }
  block.count = winners;
}

}  // namespace

void run_last_writer(const RunContext& context) {
  const Workers& workers = context.schedule.workers;
  workers.run(context.schedule.tables,
              [&](int, std::int64_t index) { fill_table(context, index); });
  if (context.refused) return;
  context.copy_x();
  const std::int64_t parts = workers.count() == 1 ? 1 : 4 * workers.count();
  workers.run(parts, [&](int worker, std::int64_t part) {
    const WorkerRange owned{worker, all_keys(context).part(part, parts),
                            whole_window(context.nest)};
    scatter_range(context, owned, [&](Range keys, Receiver receive) {
      Block block;
      keys.for_each_piece(kBlockSteps, [&](Range piece) {
        list_winners(context, piece, block);
        if (block.count > 0) receive(block);
      });
    });
  });
}

}  // namespace strew::cpu
