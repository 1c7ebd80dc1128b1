#include "backends/cpu/pipeline/apply_block.hpp"

#include "backends/cpu/pipeline/values.hpp"

namespace strew::cpu {
namespace {

// Holds back the last steps of each block, so that the kernel which takes the others can prefetch
// for them, and no block starts cold.
void apply_overlapped(const RunContext& context, const WindowPart& window, Range wanted,
                      BlockSource source) {
  std::int64_t dst_rows[kBlockSteps + kRoomForPairsAhead];
  std::int64_t src_rows[kBlockSteps + kRoomForPairsAhead];
  std::int64_t held = 0;
  source(wanted, [&](Block& block) {
    std::copy_n(block.dst_rows, block.count, dst_rows + held);
    std::copy_n(block.src_rows, block.count, src_rows + held);
    held += block.count;
    const std::int64_t ready = held - kMostPairsAhead;
    if (ready <= 0) return;
    apply_block(context, window, {dst_rows, src_rows, ready, kMostPairsAhead});
    held = kMostPairsAhead;
    std::copy(dst_rows + ready, dst_rows + ready + held, dst_rows);
    std::copy(src_rows + ready, src_rows + ready + held, src_rows);
  });
  apply_block(context, window, {dst_rows, src_rows, held});
}

}  // namespace

void apply_block(const RunContext& context, const WindowPart& window, const Pairs& pairs) {
  const std::int64_t width = window.columns.size();
  for_each_outer_loop(
      context, window, [&](const Rows& target, const Rows& values, const OuterLoop& loop) {
        if (loop.count == 1) return apply_updates(context, pairs, target, values, width);
        transfer_rows(context, context.fold.apply, pairs, target, values, width, nullptr, loop);
      });
}

void scatter_range(const RunContext& context, const WorkerRange& owned, BlockSource source) {
  if (owned.dst_rows.empty()) return;
  if (!context.nest.reduction.is_stateless()) return accumulate_range(context, owned, source);
  owned.window.outer_window.for_each_piece(
      context.schedule.outer_per_pass, [&](Range outer_window) {
        const WindowPart window{outer_window, owned.window.columns};
        if (outer_window.size() == 1 &&
            (context.schedule.prefetch_target || context.schedule.prefetch_values))
          return apply_overlapped(context, window, owned.dst_rows, source);
        source(owned.dst_rows, [&](Block& block) {
          apply_block(context, window, {block.dst_rows, block.src_rows, block.count});
        });
      });
}

}  // namespace strew::cpu
