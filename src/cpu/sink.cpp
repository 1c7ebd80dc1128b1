#include "cpu/sink.hpp"

namespace strew::cpu {

void scatter_share(const Run& run, const Share& share, Source source) {
  if (share.keys.empty() || share.window.columns.empty()) return;
  if (!run.nest.reduction.is_stateless()) return accumulate_share(run, share, source);
  const Range columns = share.window.columns;
  share.window.planes.for_each_piece(run.schedule.planes_per_pass, [&](Range planes) {
    source(share.keys, [&](Block& block) {
      const Pairs pairs{block.keys, block.positions, block.count};
      for_each_plane(run, {planes, columns},
                     [&](std::int64_t, const Rows& target, const Rows& values) {
                       transfer_rows(run, run.fold.apply, pairs, target, values, columns.size());
                     });
    });
  });
}

}  // namespace strew::cpu
