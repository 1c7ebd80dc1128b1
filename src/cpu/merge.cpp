#include "cpu/exact_sums.hpp"
#include "cpu/steps.hpp"

// An exact sum has no order, so the steps themselves can be cut. Each thread sums its stretch in a
// tile that holds the whole target, and the tiles are then added.

namespace strew::cpu {

void run_merge(const Run& run) {
  const Workers& workers = run.schedule.workers;
  const int tiles = workers.count();
  const SlotKeys keys{nullptr, 0, run.nest.keys.count};
  const Range steps{0, run.nest.step_count()};
  const auto sum_stretch = [&](ExactSums& sums, std::int64_t part) {
    sums.clear(keys.count);
    const auto add = [&](Block& block) {
      sums.add(block, {0, block.count}, keys);
    };
    resolve_steps(run, {steps.part(part, tiles)}, {add, all_keys(run)});
  };

  ExactSums total(run, run.scratch.tile(0), whole_window(run.nest));
  workers.run(tiles, [&](int, std::int64_t part) {
    if (part == 0) return sum_stretch(total, 0);
    ExactSums sums(run, run.scratch.tile(static_cast<int>(part)), whole_window(run.nest));
    sum_stretch(sums, part);
  });
  if (run.refused) return;
  run.copy_x();
  // As a task, for its floating-point mode.
  workers.run(1, [&](int, std::int64_t) {
    for (int tile = 1; tile < tiles; ++tile) total.add(run.scratch.tile(tile));
    total.finish(keys);
  });
}

}  // namespace strew::cpu
