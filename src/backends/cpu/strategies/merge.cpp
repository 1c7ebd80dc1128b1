#include "backends/cpu/accumulate/exact_sums.hpp"
#include "backends/cpu/pipeline/steps.hpp"

// An exact sum has no order, so the steps themselves can be cut. Each thread sums its stretch in a
// tile that holds the whole target, and then finishes a range of the dst rows from all the tiles.

namespace strew::cpu {
namespace {

// Whether the indices can be read as dst rows where they lie.
bool can_lend_indices(const RunContext& context) {
  if (!indices_are_dst_rows(context.nest) || context.problem.omits_updates()) return false;
  const View& index = context.problem.components[0].index;
  return index.dtype == DType::int64 &&
         context.nest.steps[0].index_strides[0] == sizeof(std::int64_t) &&
         reinterpret_cast<std::uintptr_t>(index.data) % alignof(std::int64_t) == 0;
}

// Adds whole blocks for as long as they need no policy, and returns how many steps that was.
std::int64_t add_plain_steps(const RunContext& context, ExactSums& sums, const Stretch& stretch) {
  IndexSpan index = stretch.components[0];
  const Ramp ramp = stretch.src_rows;
  alignas(64) std::int64_t src_rows[kBlockSteps];
  std::int64_t done = 0;
  while (done + kBlockSteps <= stretch.count &&
         context.kernels.count_plain(index, kBlockSteps) == kBlockSteps) {
    context.kernels.write_ramp(src_rows, kBlockSteps,
                               {ramp.first + done * ramp.stride, ramp.stride});
    sums.add({reinterpret_cast<const std::int64_t*>(index.data), src_rows, kBlockSteps});
    index.data += kBlockSteps * index.stride;
    done += kBlockSteps;
  }
  return done;
}

void sum_steps(const RunContext& context, ExactSums& sums, Range steps) {
  sums.clear(context.nest.dst_rows.count);
  const auto add = [&](Block& block) { sums.add({block.dst_rows, block.src_rows, block.count}); };
  const auto add_plain = [&](const Stretch& some) { return add_plain_steps(context, sums, some); };
  const Shortcut shortcut = add_plain;
  resolve_steps(
      context, {steps},
      {add, all_dst_rows(context), nullptr, can_lend_indices(context) ? &shortcut : nullptr});
}

}  // namespace

void run_merge(const RunContext& context) {
  const Workers& workers = context.schedule.workers;
  const int tiles = workers.count();
  const WindowPart window = whole_window(context.nest);
  const Tile first = context.scratch.tile(0);
  ExactSums total(context, first, window);
  workers.run(tiles, [&](int, std::int64_t part) {
    const Tile tile = context.scratch.tile(static_cast<int>(part));
    ExactSums sums = part == 0 ? total : ExactSums(context, tile, window);
    sum_steps(context, sums, Range{0, context.nest.step_count()}.part(part, tiles));
    tile.overflow_sums->seal();
    if (part + 1 < tiles)
      tile.overflow_sums->next = context.scratch.tile(static_cast<int>(part) + 1).overflow_sums;
  });
  if (context.refused) return;
  for (const OverflowSums* tile = first.overflow_sums; tile != nullptr; tile = tile->next) {
    if (tile->is_out_of_room()) return run_scan(context);
  }

  context.copy_x();
  workers.run(tiles, [&](int, std::int64_t part) {
    const Range dst_rows = all_dst_rows(context).part(part, tiles);
    for (int tile = 1; first.counts != nullptr && tile < tiles; ++tile) {
      const std::int64_t* counts = context.scratch.tile(tile).counts;
      for (std::int64_t dst_row = dst_rows.begin; dst_row < dst_rows.end; ++dst_row)
        first.counts[dst_row] += counts[dst_row];
    }
    if (!dst_rows.empty()) total.store({nullptr, 0}, dst_rows);
  });
}

}  // namespace strew::cpu
