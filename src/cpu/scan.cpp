#include <algorithm>

#include "cpu/sink.hpp"
#include "cpu/steps.hpp"

// Each thread reads every index and keeps the steps in its own range of keys. The values are read
// in their own order and nothing is stored per step, but the index work grows with the threads.

namespace strew::cpu {
namespace {

// Cuts the keys where a sample of the steps says that the ranges get equal work.
void choose_edges(const Run& run, std::int64_t ranges) {
  constexpr std::int64_t kMostProbes = 256;
  constexpr std::int64_t kStepsPerProbe = 4;
  const Range steps{0, run.nest.step_count()};
  const std::int64_t probes =
      ranges == 1 ? 0 : std::clamp<std::int64_t>(steps.size() / 256, 8, kMostProbes);
  std::int64_t sample[kMostProbes * kStepsPerProbe];
  std::int64_t sampled = 0;
  for (std::int64_t probe = 0; probe < probes; ++probe) {
    // Each probe sits elsewhere in its stretch, or periodic indices would all look alike.
    const Range stretch = steps.part(probe, probes);
    if (stretch.empty()) break;
    const std::int64_t first = stretch.begin + probe * 2654435761 % stretch.size();
    const auto note = [&](Block& block) {
      sampled = std::copy_n(block.keys, block.count, sample + sampled) - sample;
    };
    resolve_steps(run, {{first, std::min(stretch.end, first + kStepsPerProbe)}},
                  {note, all_keys(run)});
  }
  std::int64_t* edges = run.scratch.edges;
  edges[0] = 0;
  edges[ranges] = run.nest.keys.count;
  std::int64_t* done = sample;
  for (std::int64_t i = 1; i < ranges; ++i) {
    std::int64_t* quantile = sample + sampled * i / ranges;
    std::nth_element(done, quantile, sample + sampled);
    edges[i] = sampled > 0 ? *quantile : all_keys(run).part(i, ranges).begin;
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
