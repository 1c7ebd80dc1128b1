#pragma once

#include <array>
#include <span>

#include "backends/cpu/pipeline/run_context.hpp"

namespace strew::cpu {

/// The dst rows of a few consecutive steps at each of some places spread over the call.
class DstRowSample {
 public:
  explicit DstRowSample(const RunContext& context);

  [[nodiscard]] std::span<std::int64_t> dst_rows() { return {dst_rows_.data(), count_}; }

 private:
  static constexpr std::int64_t kMostProbes = 256;
  static constexpr std::int64_t kStepsPerProbe = 4;

  std::array<std::int64_t, kMostProbes * kStepsPerProbe> dst_rows_{};
  std::size_t count_ = 0;
};

IndexDistribution sample_distribution(const RunContext& context);

}  // namespace strew::cpu
