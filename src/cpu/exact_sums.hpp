#pragma once

#include "cpu/source.hpp"
#include "cpu/tile.hpp"
#include "cpu/window.hpp"

namespace strew::cpu {

/// The running values of exact sums, in one worker's tile. Each starts empty, and meets the old
/// value only when it is finished.
class ExactSums {
 public:
  ExactSums(const Run& run, const Tile& tile, const WindowPart& window);

  void clear(std::int64_t slots);

  /// Adds some steps of a block, whose keys have been replaced by slots.
  void add(const Block& block, Range some, const SlotKeys& keys);

  /// Adds another tile, in which the same slots have the same keys.
  void add(const Tile& other);

  /// Whether too many sums have outgrown their running values. Fewer slots will do, one always.
  [[nodiscard]] bool has_overflowed() const { return spills_.has_overflowed(); }

  void finish(const SlotKeys& keys);

 private:
  [[nodiscard]] Rows running_rows(std::int64_t plane) const;

  const Run& run_;
  const Tile tile_;
  const WindowPart window_;
  Spills& spills_;
  // Single elements with consecutive keys are finished as one row, without a list of those reached.
  const bool is_one_row_;
};

}  // namespace strew::cpu
