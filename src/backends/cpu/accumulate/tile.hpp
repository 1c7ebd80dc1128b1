#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/accumulate/overflow_sums.hpp"
#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/range.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "base/arena.hpp"

namespace strew::cpu {

/// One worker's memory for running values.
struct Tile {
  /// Dense, by window row, slot and column.
  std::byte* values = nullptr;
  /// For each slot, the updates it has taken. Null where single exact sums need no count.
  std::int64_t* counts = nullptr;
  /// For each slot, its dst row, where the steps are sorted.
  std::int64_t* dst_rows = nullptr;
  /// Exact sums: room for an `OverflowSums`, which so outlives a worker's task, and for what it
  /// holds.
  OverflowSums* overflow_sums = nullptr;
  std::span<std::byte> overflow_memory;
};

/// One window row of a tile whose slots hold `columns` running values each.
Rows tile_rows(const Schedule& schedule, const Tile& tile, std::int64_t outer,
               std::int64_t columns);

/// The dst row of each slot.
struct SlotRows {
  /// Null if they are consecutive.
  const std::int64_t* listed;
  std::int64_t first;

  std::int64_t operator[](std::int64_t slot) const {
    return listed != nullptr ? listed[slot] : first + slot;
  }
};

/// Calls `visit(pairs, counts)` for those of `slots` that took updates, some at a time. A pair
/// leads from a slot to its dst row, and its count is the number of those updates.
void for_each_reached(const Tile& tile, const SlotRows& dst_rows, Range slots,
                      FunctionRef<void(const Pairs&, const std::int64_t*)> visit);

/// The most that aligning a tile's pieces adds to its size.
inline constexpr std::int64_t kTilePaddingBytes = 5 * Arena::kAlignment;

/// The most bytes of a tile that one running value may take.
std::int64_t most_element_bytes(const Reduction& reduction);

/// The bytes of a tile for each slot of `elements` running values.
std::int64_t slot_bytes(const Reduction& reduction, Strategy strategy, std::int64_t elements);

/// The bytes that such a tile needs besides, however many slots it has.
std::int64_t reserve_bytes(const Reduction& reduction, Strategy strategy, std::int64_t elements);

Tile carve_tile(const Schedule& schedule, Arena& arena);

}  // namespace strew::cpu
