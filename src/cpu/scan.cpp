#include <algorithm>

#include "cpu/sample.hpp"
#include "cpu/sink.hpp"
#include "cpu/steps.hpp"

// Each thread reads every index and keeps the steps in its own range of keys. The values are read
// in their own order and nothing is stored per step, but the index work grows with the threads.

namespace strew::cpu {
namespace {

// Cuts the keys where a sample of the steps says that the ranges get equal work.
void choose_edges(const Run& run, std::int64_t ranges) {
  std::int64_t* edges = run.scratch.edges;
  edges[0] = 0;
  edges[ranges] = run.nest.keys.count;
  if (ranges == 1) return;
  KeySample sample(run);
  const std::span keys = sample.keys();
  auto done = keys.begin();
  for (std::int64_t i = 1; i < ranges; ++i) {
    const auto quantile = keys.begin() + std::ssize(keys) * i / ranges;
    std::nth_element(done, quantile, keys.end());
    edges[i] = keys.empty() ? all_keys(run).part(i, ranges).begin : *quantile;
    done = quantile;
  }
}

}  // namespace

void run_scan(const Run& run) {
  const std::int64_t ranges = run.schedule.workers.count();
  const Steps steps{{0, run.nest.step_count()}};
  choose_edges(run, ranges);
  run.copy_x();
  run.schedule.workers.run(ranges, [&](int worker, std::int64_t part) {
    const Range owned{run.scratch.edges[part], run.scratch.edges[part + 1]};
    scatter_share(run, {worker, owned, whole_window(run.nest)}, [&](Range keys, Receiver receive) {
      resolve_steps(run, steps, {receive, keys});
    });
  });
}

}  // namespace strew::cpu
