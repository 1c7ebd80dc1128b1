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

/// Makes the `EdgeRuns` of a problem, from as much as its plans hold.
class RunLister {
 public:
  /// A sort counts `chunks` stretches of the edges apart.
  RunLister(const Problem& problem, std::int64_t chunks, Arena& arena);

  [[nodiscard]] static bool is_planned(const Problem& problem);

  /// Reads every index that no plan has checked. The result is void if one is refused.
  [[nodiscard]] EdgeRuns list(const Ends& ends, const Workers& workers) const;

 private:
  [[nodiscard]] EdgeRuns without_skipped(const EdgeRuns& runs, std::int64_t targets) const;

  const std::int64_t chunks_;
  EdgeRuns planned_;
  std::int64_t* offsets_ = nullptr;
  std::uint32_t* cursors_ = nullptr;
  std::uint32_t* edges_ = nullptr;
  // In the caller's order, and in that of the runs.
  std::uint32_t* given_sources_ = nullptr;
  std::uint32_t* sources_ = nullptr;
};

}  // namespace strew::cpu::messages
