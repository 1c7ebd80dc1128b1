#pragma once

#include <atomic>

#include "backends/cpu/kernels/messages/kernels.hpp"
#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/threads/workers.hpp"
#include "base/arena.hpp"
#include "spec/problem.hpp"

namespace strew::cpu::messages {

inline constexpr std::uint32_t kSkipped = UINT32_MAX;

/// The two indices of a problem whose values have a row index, for one run.
struct Ends {
  const Problem& problem;
  const Kernels& kernels;
  Counters* counters;
  mutable std::atomic<bool> refused{false};

  /// Whether the rows at both ends, and the edges, can be numbered in 32 bits.
  static bool fit_lists(const Problem& problem);

  [[nodiscard]] segments::IdSource sources() const;
  [[nodiscard]] segments::IdSource targets() const;

  /// Throws `Error` if an index is refused.
  void check(const Workers& workers) const;
};

/// Writes the row that each of `edges`, at most `kMostSelected`, names, or `kSkipped`. Returns
/// whether none is skipped. `rows` has room for `kListPadding` more.
bool list_rows(const segments::Ids& ids, std::int64_t extent, Range edges, std::uint32_t* rows);

/// A problem's edges in the order of their targets.
struct ListedEdges {
  EdgeRuns runs;
  /// Set if the runs have no `edges` because this holds their weights, side by side.
  const std::byte* weights = nullptr;
};

/// Makes those lists, from as much as the problem's plans hold.
class EdgeLister {
 public:
  EdgeLister(const Problem& problem, const Workers& workers, Arena arena);

  [[nodiscard]] static bool is_planned(const Problem& problem);
  /// Whether a pair of plans holds all the runs.
  [[nodiscard]] bool is_paired() const { return planned_.sources != nullptr; }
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
  EdgeRuns planned_;
  std::int64_t* offsets_ = nullptr;
  std::uint32_t* edges_ = nullptr;
  std::uint32_t* sources_ = nullptr;
  // Each of these is done with before the next is written, so they share memory.
  std::uint32_t* cursors_ = nullptr;
  std::uint32_t* given_sources_ = nullptr;
  std::byte* weights_ = nullptr;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace strew::cpu::messages
