#include "cpu/sink.hpp"

#include "cpu/values.hpp"

namespace strew::cpu {

void apply_block(const Run& run, const WindowPart& window, const Block& block) {
  const Pairs pairs{block.keys, block.positions, block.count};
  for_each_plane(run, window, [&](std::int64_t, const Rows& target, const Rows& values) {
    apply_updates(run, pairs, target, values, window.columns.size());
  });
}

void scatter_share(const Run& run, const Share& share, Source source) {
  if (share.keys.empty()) return;
  if (!run.nest.reduction.is_stateless()) return accumulate_share(run, share, source);
  share.window.planes.for_each_piece(run.schedule.planes_per_pass, [&](Range planes) {
    source(share.keys,
           [&](Block& block) { apply_block(run, {planes, share.window.columns}, block); });
  });
}

}  // namespace strew::cpu
