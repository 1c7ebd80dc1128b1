#include "backends/cpu/accumulate/exact_sums.hpp"
#include "backends/cpu/pipeline/steps.hpp"

// An exact sum has no order, so the steps themselves can be cut. Each thread sums its stretch in a
// tile that holds the whole target, and then finishes a range of the keys from all the tiles.

namespace strew::cpu {
namespace {

// Whether the indices can be read as keys where they lie.
bool can_lend_indices(const Run& run) {
  if (!indices_are_keys(run.nest) || run.schedule.omits_updates) return false;
  const View& index = run.problem.components[0].index;
  return index.dtype == DType::int64 &&
         run.nest.steps[0].index_strides[0] == sizeof(std::int64_t) &&
         reinterpret_cast<std::uintptr_t>(index.data) % alignof(std::int64_t) == 0;
}

// Adds whole blocks for as long as they need no policy, and returns how many steps that was.
std::int64_t add_plain_steps(const Run& run, ExactSums& sums, const Stretch& stretch) {
  IndexRun index = stretch.components[0];
  const Ramp ramp = stretch.positions;
  alignas(64) std::int64_t positions[kBlockSteps];
  std::int64_t done = 0;
  while (done + kBlockSteps <= stretch.count &&
         run.kernels.count_plain(index, kBlockSteps) == kBlockSteps) {
    run.kernels.write_ramp(positions, kBlockSteps, {ramp.first + done * ramp.step, ramp.step});
    sums.add({reinterpret_cast<const std::int64_t*>(index.data), positions, kBlockSteps});
    index.data += kBlockSteps * index.stride;
    done += kBlockSteps;
  }
  return done;
}

void sum_steps(const Run& run, ExactSums& sums, Range steps) {
  sums.clear(run.nest.keys.count);
  const auto add = [&](Block& block) { sums.add({block.keys, block.positions, block.count}); };
  const auto add_plain = [&](const Stretch& some) { return add_plain_steps(run, sums, some); };
  const Shortcut shortcut = add_plain;
  resolve_steps(run, {steps},
                {add, all_keys(run), nullptr, can_lend_indices(run) ? &shortcut : nullptr});
}

}  // namespace

void run_merge(const Run& run) {
  const Workers& workers = run.schedule.workers;
  const int tiles = workers.count();
  const WindowPart window = whole_window(run.nest);
  const Tile first = run.scratch.tile(0);
  ExactSums total(run, first, window);
  workers.run(tiles, [&](int, std::int64_t part) {
    const Tile tile = run.scratch.tile(static_cast<int>(part));
    ExactSums sums = part == 0 ? total : ExactSums(run, tile, window);
    sum_steps(run, sums, Range{0, run.nest.step_count()}.part(part, tiles));
    tile.spills->seal();
    if (part + 1 < tiles) tile.spills->next = run.scratch.tile(static_cast<int>(part) + 1).spills;
  });
  if (run.refused) return;
  for (const Spills* tile = first.spills; tile != nullptr; tile = tile->next) {
    if (tile->has_overflowed()) return run_scan(run);
  }

  run.copy_x();
  workers.run(tiles, [&](int, std::int64_t part) {
    const Range keys = all_keys(run).part(part, tiles);
    for (int tile = 1; first.counts != nullptr && tile < tiles; ++tile) {
      const std::int64_t* counts = run.scratch.tile(tile).counts;
      for (std::int64_t key = keys.begin; key < keys.end; ++key) first.counts[key] += counts[key];
    }
    if (!keys.empty()) total.store({nullptr, 0}, keys);
  });
}

}  // namespace strew::cpu
