#include "backends/cpu/pipeline/apply_block.hpp"

#include "backends/cpu/pipeline/values.hpp"

namespace strew::cpu {
namespace {

void apply_to_planes(const RunContext& context, const WindowPart& window, const Pairs& pairs) {
  const WindowAxis& axis = context.nest.planes[0];
  const Planes planes{window.planes.size(), axis.target_stride, axis.value_stride};
  const WindowPart first{{window.planes.begin, window.planes.begin + 1}, window.columns};
  for_each_plane(context, first, [&](std::int64_t, const Rows& target, const Rows& values) {
    transfer_rows(context, context.fold.apply, pairs, target, values, window.columns.size(),
                  nullptr, planes);
  });
}

// Holds back the last steps of each block, so that the kernel which takes the others can prefetch
// for them, and no block starts cold.
void apply_overlapped(const RunContext& context, const WindowPart& window, Range wanted,
                      BlockSource source) {
  std::int64_t keys[kBlockSteps + kMostPairsAhead];
  std::int64_t positions[kBlockSteps + kMostPairsAhead];
  std::int64_t held = 0;
  source(wanted, [&](Block& block) {
    std::copy_n(block.keys, block.count, keys + held);
    std::copy_n(block.positions, block.count, positions + held);
    held += block.count;
    const std::int64_t ready = held - kMostPairsAhead;
    if (ready <= 0) return;
    apply_block(context, window, {keys, positions, ready, kMostPairsAhead});
    held = kMostPairsAhead;
    std::copy(keys + ready, keys + ready + held, keys);
    std::copy(positions + ready, positions + ready + held, positions);
  });
  apply_block(context, window, {keys, positions, held});
}

}  // namespace

void apply_block(const RunContext& context, const WindowPart& window, const Pairs& pairs) {
  if (context.schedule.kernel_walks_planes && window.columns.size() > 1)
    return apply_to_planes(context, window, pairs);
  for_each_plane(context, window, [&](std::int64_t, const Rows& target, const Rows& values) {
    apply_updates(context, pairs, target, values, window.columns.size());
  });
}

void scatter_range(const RunContext& context, const WorkerRange& owned, BlockSource source) {
  if (owned.keys.empty()) return;
  if (!context.nest.reduction.is_stateless()) return accumulate_range(context, owned, source);
  owned.window.planes.for_each_piece(context.schedule.planes_per_pass, [&](Range planes) {
    const WindowPart window{planes, owned.window.columns};
    if (planes.size() == 1 &&
        (context.schedule.prefetch_target || context.schedule.prefetch_values))
      return apply_overlapped(context, window, owned.keys, source);
    source(owned.keys, [&](Block& block) {
      apply_block(context, window, {block.keys, block.positions, block.count});
    });
  });
}

}  // namespace strew::cpu
