#include "backends/cpu/pipeline/sample.hpp"

#include <algorithm>

#include "backends/cpu/pipeline/steps.hpp"

namespace strew::cpu {

DstRowSample::DstRowSample(const RunContext& context) {
  const Range steps{0, context.nest.step_count()};
  const std::int64_t probes = std::clamp<std::int64_t>(steps.size() / 2048, 16, kMostProbes);
  const auto note = [this](Block& block) {
    std::copy_n(block.dst_rows, block.count, dst_rows_.data() + count_);
    count_ += static_cast<std::size_t>(block.count);
  };
  for (std::int64_t probe = 0; probe < probes; ++probe) {
    const Range stretch = steps.part(probe, probes);
    if (stretch.empty()) break;
    const std::int64_t first = steps.sample(probe, probes);
    resolve_steps(context, {{first, std::min(stretch.end, first + kStepsPerProbe)}},
                  {note, all_dst_rows(context)});
  }
}

IndexDistribution sample_distribution(const RunContext& context) {
  constexpr std::int64_t kPageBytes = 4096;
  DstRowSample sample(context);
  const std::span pages = sample.dst_rows();
  for (std::int64_t& dst_row : pages) dst_row = dst_row * context.nest.dst_rows.unit / kPageBytes;
  std::ranges::sort(pages);
  const std::size_t distinct = pages.size() - std::ranges::unique(pages).size();
  if (8 * distinct <= pages.size()) return IndexDistribution::confined;
  return 2 * distinct <= pages.size() ? IndexDistribution::clustered : IndexDistribution::random;
}

}  // namespace strew::cpu
