#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backends/cuda/pipeline/run_context.hpp"
#include "backends/cuda/segments/layout.hpp"
#include "backends/cuda/strategies/limits.hpp"
#include "backends/cuda/strategies/planned.hpp"
#include "base/arena.hpp"

namespace strew::cuda {

/// Finds a problem's `SegmentRuns`: in its plan, from its offsets, or else by a sort. Its scratch
/// grows with the steps and the segments, and never with their width.
class Grouper {
 public:
  Grouper(const Problem& problem, const SegmentLayout& layout, const Limits& limits);

  /// In the terms of `Explanation::strategy`.
  [[nodiscard]] std::string_view strategy() const;
  [[nodiscard]] bool sorts() const { return kept_ == nullptr && !problem_.offsets; }
  /// Whether a pair of edge plans holds the sources too.
  [[nodiscard]] bool is_paired() const { return paired_ != nullptr; }
  [[nodiscard]] std::size_t scratch_bytes() const;

  /// Also takes the context's verdict on the ids.
  SegmentRuns group(RunContext& context) const;

  /// Call it once all that reads the runs has been queued.
  void note_use(cudaStream_t stream) const;

 private:
  // Each is null where it is not needed.
  struct Scratch {
    std::uint32_t* starts = nullptr;
    std::uint32_t* sources = nullptr;
    std::uint32_t* long_list = nullptr;
    Pairs pairs = {};
    Pairs spare = {};
    std::byte* sort = nullptr;
  };

  [[nodiscard]] int key_bits() const;
  Scratch carve(Arena& arena) const;
  Pairs sort_steps(Scratch scratch, RunContext& context) const;

  const Problem& problem_;
  const SegmentLayout& layout_;
  std::uint32_t steps_;
  std::uint32_t segments_;
  const KeptRuns* kept_;
  const KeptSources* paired_;
  std::uint32_t long_run_;
  std::size_t sort_bytes_;
};

}  // namespace strew::cuda
