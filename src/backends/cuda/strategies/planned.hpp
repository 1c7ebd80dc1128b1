#pragma once

#include <cstdint>
#include <memory>

#include "backends/cuda/kernels/launchers.hpp"
#include "spec/planned_index.hpp"

namespace strew::cuda {

/// The grouping of a plan on a GPU.
struct KeptRuns final : Grouping {
  std::shared_ptr<KeptMemory> memory;
  Runs runs{};
  /// As `SegmentRuns::starts`. Null where the destinations outnumber the steps.
  std::uint32_t* starts = nullptr;
  std::int64_t skipped_key = 0;
  std::uint32_t longest = 0;
  /// Where the plan was made. Only `paired_with`, which is part of that, may use the stream.
  int device = 0;
  cudaStream_t stream = nullptr;

  /// Gives `KeptSources`.
  [[nodiscard]] std::unique_ptr<const Grouping> paired_with(const View& index,
                                                            const AxisRule& rule) const override;
};

/// The other ends of a plan's edges, as `SegmentRuns::sources`.
struct KeptSources final : Grouping {
  std::shared_ptr<KeptMemory> memory;
  std::uint32_t* sources = nullptr;
};

/// A plan's own copy of `runs`, which must all be listed as short, with flat destinations as dst
/// rows and step numbers as payloads.
std::unique_ptr<const Grouping> keep_runs(const Runs& runs, std::int64_t skipped_key, int device,
                                          cudaStream_t stream);

}  // namespace strew::cuda
