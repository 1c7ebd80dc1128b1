#include <algorithm>
#include <bit>

#include "backends/cuda/kernels/fold/fold.cuh"

namespace strew::cuda {
namespace {

// Narrow strips make tall stages, which hide the latency of memory behind the fold; but below this
// width, memory moves bytes that nobody asked for.
constexpr std::int64_t kStripBytes = 64;
constexpr std::int64_t kMostStripLanes = 8;
constexpr std::int64_t kMostStagingBlocks = 4096;

template <bool Listed>
FoldKernels kernels_for(const Reduction& reduction, bool wide_lanes) {
  switch (with_reducer(reduction, []<class Reducer>(Reducer) { return family_of<Reducer>(); })) {
    case Family::integers:
      return fold_kernels<Family::integers, Listed>(reduction, wide_lanes);
    case Family::float16:
      return fold_kernels<Family::float16, Listed>(reduction, wide_lanes);
    case Family::bfloat16:
      return fold_kernels<Family::bfloat16, Listed>(reduction, wide_lanes);
    default:
      return fold_kernels<Family::floats, Listed>(reduction, wide_lanes);
  }
}

Strips strips_of(const Window& window, std::int64_t element_bytes) {
  const std::int64_t lanes = window.lanes.value();
  const std::int64_t bytes = std::min(kStripBytes, kMostStripElements * element_bytes);
  const std::int64_t wanted = std::min({lanes, bytes / window.lane_bytes, kMostStripLanes});
  const auto shift = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(wanted - 1)));
  return {Divisor(((lanes - 1) >> shift) + 1), shift};
}

}  // namespace

bool has_wide_lanes(const Reduction& reduction) {
  return with_reducer(reduction, []<class Reducer>(Reducer) { return kIsCommon<Reducer>; });
}

void fold_runs(const Runs& runs, const Window& window, const Folding& folding, Queue queue) {
  const bool wide_lanes = window.lane_bytes > size_of(folding.reduction.element);
  const FoldKernels kernels = folding.sources.src_rows != nullptr
                                  ? kernels_for<true>(folding.reduction, wide_lanes)
                                  : kernels_for<false>(folding.reduction, wide_lanes);
  const std::int64_t most_long_runs = std::min(runs.pair_count / runs.long_run, runs.most_runs);
  if (most_long_runs > 0) {
    const Strips strips = strips_of(window, size_of(folding.reduction.element));
    const std::int64_t items = window.outer_size * most_long_runs * strips.count.value();
    launch(kernels.long_runs, blocks_for(items, 1, kMostStagingBlocks), queue.stream, runs, window,
           folding, strips, queue.gate);
  }
  const std::int64_t items = window.outer_size * runs.most_runs * window.lanes.value();
  launch(kernels.short_runs, looping_blocks(items), queue.stream, runs, window, folding,
         queue.gate);
}

void finish_carried(const Carry& carry, const Window& window, const Reduction& reduction,
                    Queue queue) {
  launch(kernels_for<true>(reduction, false).finish,
         looping_blocks(carry.dst_row_count * window.outer_size * window.lanes.value()),
         queue.stream, carry, window, reduction, queue.gate);
}

}  // namespace strew::cuda
