#include <algorithm>

#include "backends/cpu/pipeline/apply_block.hpp"
#include "backends/cpu/pipeline/sample.hpp"
#include "backends/cpu/pipeline/steps.hpp"

// Each thread reads every index and keeps the steps in its own range of dst rows. The values are
// read in their own order and nothing is stored per step, but the index work grows with the
// threads.

namespace strew::cpu {
namespace {

// Cuts the dst rows where a sample of the steps says that the ranges get equal work.
void choose_cuts(const RunContext& context, std::int64_t ranges) {
  std::int64_t* cuts = context.scratch.cuts;
  cuts[0] = 0;
  cuts[ranges] = context.nest.dst_rows.count;
  if (ranges == 1) return;
  DstRowSample sample(context);
  const std::span dst_rows = sample.dst_rows();
  auto done = dst_rows.begin();
  for (std::int64_t i = 1; i < ranges; ++i) {
    const auto quantile = dst_rows.begin() + std::ssize(dst_rows) * i / ranges;
    std::nth_element(done, quantile, dst_rows.end());
    cuts[i] = dst_rows.empty() ? all_dst_rows(context).part(i, ranges).begin : *quantile;
    done = quantile;
  }
}

// Counts the leading steps that all lie on one side of `dst_rows`, and so belong to other threads;
// 0 if they are few.
std::int64_t count_foreign(const RunContext& context, const Stretch& stretch, Range dst_rows) {
  constexpr std::int64_t kFewest = 64;
  IndexSpan below = stretch.components[0];
  IndexSpan above = below;
  below.last = std::min(below.last, dst_rows.begin - 1);
  above.first = dst_rows.end;
  for (const IndexSpan& side : {below, above}) {
    const std::int64_t count =
        side.first <= side.last ? context.kernels.count_plain(side, stretch.count) : 0;
    if (count >= kFewest) return count;
  }
  return 0;
}

}  // namespace

void run_scan(const RunContext& context) {
  const std::int64_t ranges = context.schedule.workers.count();
  const Steps steps{{0, context.nest.step_count()}};
  const auto read_steps = [&](Range dst_rows, Receiver receive) {
    const auto pass_foreign = [&](const Stretch& some) {
      return count_foreign(context, some, dst_rows);
    };
    const Shortcut shortcut = pass_foreign;
    const bool can_pass = indices_are_dst_rows(context.nest);
    resolve_steps(context, steps, {receive, dst_rows, nullptr, can_pass ? &shortcut : nullptr});
  };
  choose_cuts(context, ranges);
  context.copy_x();
  context.schedule.workers.run(ranges, [&](int worker, std::int64_t part) {
    const Range owned{context.scratch.cuts[part], context.scratch.cuts[part + 1]};
    scatter_range(context, {worker, owned, whole_window(context.nest)}, read_steps);
  });
}

}  // namespace strew::cpu
