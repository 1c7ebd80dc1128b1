#pragma once

#include <cstdint>
#include <vector>

#include "spec/planned_index.hpp"

namespace strew::cpu::messages {

/// What one plan of a pair keeps besides its runs.
struct Pairing final : Grouping {
  /// The row at each entry's other end.
  std::vector<std::uint32_t> sources;

  /// The runs' order as two steps, neither of which reads at random from memory: entry i is edge
  /// `by_chunk[from_chunks[i]]`. The first keeps each edge within its cache-sized *chunk* of the
  /// caller's list, and the second reads each chunk from front to back. Empty for a graph whose
  /// weights stay in the shared cache.
  std::vector<std::uint32_t> by_chunk;
  std::vector<std::uint32_t> from_chunks;
};

}  // namespace strew::cpu::messages
