#pragma once

#include <atomic>

#include "backends/cpu/segments/ids.hpp"
#include "backends/cpu/threads/workers.hpp"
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
/// whether none is skipped.
bool list_rows(const segments::IdSource& index, Range edges, std::uint32_t* rows);

/// The same for all of an index.
bool list_all_rows(const segments::IdSource& index, const Workers& workers, std::uint32_t* rows);

/// Writes `from[order[i]]`, elements of `size` bytes, side by side for each i below `count`.
void reorder(void* to, StridedArray from, std::int64_t size, const std::uint32_t* order,
             std::int64_t count, const Workers& workers);

inline void reorder(std::uint32_t* to, const std::uint32_t* from, const std::uint32_t* order,
                    std::int64_t count, const Workers& workers) {
  const StridedArray entries{reinterpret_cast<const std::byte*>(from), sizeof(*from)};
  reorder(to, entries, sizeof(*from), order, count, workers);
}

}  // namespace strew::cpu::messages
