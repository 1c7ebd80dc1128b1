#pragma once

#include "backends/cpu/accumulate/tile.hpp"
#include "backends/cpu/pipeline/block.hpp"
#include "backends/cpu/pipeline/window.hpp"

namespace strew::cpu {

/// The running values of exact sums, in one worker's tile. Each starts empty, and meets the old
/// value only when it is finished.
class ExactSums {
 public:
  ExactSums(const RunContext& context, const Tile& tile, const WindowPart& window);

  void clear(std::int64_t slots);

  /// Adds some steps of a block, whose dst rows have been replaced by slots.
  void add(const Block& block, Range some, const SlotRows& dst_rows);

  /// Adds the updates at `pairs.from` to the slots `pairs.to`.
  void add(const Pairs& pairs);

  /// Whether too many sums have outgrown their running values. Fewer slots will do, one always.
  [[nodiscard]] bool is_out_of_room() const { return overflow_sums_.is_out_of_room(); }

  /// Seals the tile and stores its first `slots`.
  void finish(const SlotRows& dst_rows, std::int64_t slots);

  /// Rounds some sums of a sealed tile into the target. Threads may store different slots at once.
  void store(const SlotRows& dst_rows, Range slots) const;

 private:
  [[nodiscard]] Rows running_rows(std::int64_t outer) const;

  const RunContext& context_;
  const Tile tile_;
  const WindowPart window_;
  OverflowSums& overflow_sums_;
};

}  // namespace strew::cpu
