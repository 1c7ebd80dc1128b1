#include "backends/cpu/pipeline/sink.hpp"

#include "backends/cpu/pipeline/values.hpp"

namespace strew::cpu {
namespace {

void apply_to_planes(const Run& run, const WindowPart& window, const Pairs& pairs) {
  const WindowAxis& axis = run.nest.planes[0];
  const Planes planes{window.planes.size(), axis.target_stride, axis.value_stride};
  const WindowPart first{{window.planes.begin, window.planes.begin + 1}, window.columns};
  for_each_plane(run, first, [&](std::int64_t, const Rows& target, const Rows& values) {
    transfer_rows(run, run.fold.apply, pairs, target, values, window.columns.size(), nullptr,
                  planes);
  });
}

// Holds back the last steps of each block, so that the kernel which takes the others can prefetch
// for them, and no block starts cold.
void apply_overlapped(const Run& run, const WindowPart& window, Range wanted, Source source) {
  std::int64_t keys[kBlockSteps + kMostPairsAhead];
  std::int64_t positions[kBlockSteps + kMostPairsAhead];
  std::int64_t held = 0;
  source(wanted, [&](Block& block) {
    std::copy_n(block.keys, block.count, keys + held);
    std::copy_n(block.positions, block.count, positions + held);
    held += block.count;
    const std::int64_t ready = held - kMostPairsAhead;
    if (ready <= 0) return;
    apply_pairs(run, window, {keys, positions, ready, kMostPairsAhead});
    held = kMostPairsAhead;
    std::copy(keys + ready, keys + ready + held, keys);
    std::copy(positions + ready, positions + ready + held, positions);
  });
  apply_pairs(run, window, {keys, positions, held});
}

}  // namespace

void apply_pairs(const Run& run, const WindowPart& window, const Pairs& pairs) {
  if (run.schedule.kernel_walks_planes && window.columns.size() > 1)
    return apply_to_planes(run, window, pairs);
  for_each_plane(run, window, [&](std::int64_t, const Rows& target, const Rows& values) {
    apply_updates(run, pairs, target, values, window.columns.size());
  });
}

void scatter_share(const Run& run, const Share& share, Source source) {
  if (share.keys.empty()) return;
  if (!run.nest.reduction.is_stateless()) return accumulate_share(run, share, source);
  share.window.planes.for_each_piece(run.schedule.planes_per_pass, [&](Range planes) {
    const WindowPart window{planes, share.window.columns};
    if (planes.size() == 1 && (run.schedule.prefetch_target || run.schedule.prefetch_values))
      return apply_overlapped(run, window, share.keys, source);
    source(share.keys, [&](Block& block) {
      apply_pairs(run, window, {block.keys, block.positions, block.count});
    });
  });
}

}  // namespace strew::cpu
