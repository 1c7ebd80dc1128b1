#include "backends/cpu/pipeline/apply_block.hpp"

#include "backends/cpu/pipeline/values.hpp"

namespace strew::cpu {
namespace {

void apply_to_outer_window(const RunContext& context, const WindowPart& window,
                           const Pairs& pairs) {
  const WindowAxis& axis = context.nest.outer_window[0];
  const OuterLoop outer_window{window.outer_window.size(), axis.target_stride, axis.value_stride};
  const WindowPart first{{window.outer_window.begin, window.outer_window.begin + 1},
                         window.columns};
  for_each_window_row(context, first, [&](std::int64_t, const Rows& target, const Rows& values) {
    transfer_rows(context, context.fold.apply, pairs, target, values, window.columns.size(),
                  nullptr, outer_window);
  });
}

// Holds back the last steps of each block, so that the kernel which takes the others can prefetch
// for them, and no block starts cold.
void apply_overlapped(const RunContext& context, const WindowPart& window, Range wanted,
                      BlockSource source) {
  std::int64_t dst_rows[kBlockSteps + kMostPairsAhead];
  std::int64_t src_rows[kBlockSteps + kMostPairsAhead];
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
  if (context.schedule.kernel_walks_outer_window && window.columns.size() > 1)
    return apply_to_outer_window(context, window, pairs);
  for_each_window_row(context, window, [&](std::int64_t, const Rows& target, const Rows& values) {
    apply_updates(context, pairs, target, values, window.columns.size());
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
