#include "backends/cpu/pipeline/apply_block.hpp"
#include "backends/cpu/pipeline/steps.hpp"

// Under `set` only a destination's last update shows. Each stretch of the steps notes its last one
// per dst row in a table of its own, and the last table with an entry names the row to copy.

namespace strew::cpu {
namespace {

void fill_table(const RunContext& context, std::int64_t index) {
  std::uint32_t* table = context.scratch.tables + index * context.nest.dst_rows.count;
  std::fill_n(table, context.nest.dst_rows.count, 0);
  const Range steps = Range{0, context.nest.step_count()}.part(index, context.schedule.tables);
  const auto note = [table](Block& block) {
    const std::int64_t count = block.count;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      table[block.dst_rows[i]] = static_cast<std::uint32_t>(block.src_rows[i] + 1);
    }
  };
  resolve_steps(context, {steps}, {note, all_dst_rows(context)});
}

void list_winners(const RunContext& context, Range dst_rows, Block& block) {
  const std::int64_t count = dst_rows.size();
  std::fill_n(block.src_rows, count, 0);
  for (std::int64_t index = 0; index < context.schedule.tables; ++index) {
    const std::uint32_t* entries =
        context.scratch.tables + index * context.nest.dst_rows.count + dst_rows.begin;
    for (std::int64_t i = 0; i < count; ++i) {
      block.src_rows[i] = entries[i] != 0 ? entries[i] : block.src_rows[i];
    }
  }
  std::int64_t winners = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t entry = block.src_rows[i];
    block.dst_rows[winners] = dst_rows.begin + i;
    block.src_rows[winners] = entry - 1;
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
    const WorkerRange owned{worker, all_dst_rows(context).part(part, parts),
                            whole_window(context.nest)};
    scatter_range(context, owned, [&](Range dst_rows, Receiver receive) {
      Block block;
      dst_rows.for_each_piece(kBlockSteps, [&](Range piece) {
        list_winners(context, piece, block);
        if (block.count > 0) receive(block);
      });
    });
  });
}

}  // namespace strew::cpu
