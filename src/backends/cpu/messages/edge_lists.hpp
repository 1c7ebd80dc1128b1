#pragma once

#include "backends/cpu/kernels/messages/kernels.hpp"
#include "backends/cpu/messages/ends.hpp"
#include "backends/cpu/messages/pairing.hpp"
#include "base/arena.hpp"

namespace strew::cpu::messages {

/// A problem's edges in the order of their targets.
struct ListedEdges {
  EdgeRuns runs;
  /// If set, the runs have no `edges`, and their weights lie here side by side.
  const std::byte* weights = nullptr;
};

/// Makes those lists, from as much as the problem's plans hold.
class EdgeLister {
 public:
  /// `moves_weights` asks for single weights to be put in the order of the runs.
  EdgeLister(const Problem& problem, const Workers& workers, bool moves_weights, Arena arena);

  [[nodiscard]] static bool is_planned(const Problem& problem);
  /// Whether a pair of plans holds all the runs.
  [[nodiscard]] bool is_paired() const { return pairing_ != nullptr; }
  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }

  /// Reads every index that no plan has checked. The result is void if one is refused.
  [[nodiscard]] ListedEdges list(const Ends& ends) const;

 private:
  [[nodiscard]] EdgeRuns find_runs(const Ends& ends) const;
  [[nodiscard]] EdgeRuns without_skipped(const EdgeRuns& runs) const;

  const Problem& problem_;
  const Workers& workers_;
  const std::int64_t targets_;
  // The stretches of the edges that a sort counts apart.
  const std::int64_t chunks_;
  const bool moves_weights_;
  EdgeRuns planned_;
  const Pairing* pairing_ = nullptr;
  std::int64_t* offsets_ = nullptr;
  std::uint32_t* edges_ = nullptr;
  std::uint32_t* sources_ = nullptr;
  std::byte* weights_by_chunk_ = nullptr;
  // Each of these is done with before the next is written, so they share memory.
  std::uint32_t* cursors_ = nullptr;
  std::uint32_t* given_sources_ = nullptr;
  std::byte* weights_ = nullptr;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace strew::cpu::messages
