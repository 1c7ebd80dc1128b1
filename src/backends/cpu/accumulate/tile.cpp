#include "backends/cpu/accumulate/tile.hpp"

#include <algorithm>

#include "backends/cpu/pipeline/block.hpp"

// Unless its steps are sorted, a tile of exact sums can be filled again with fewer dst rows. It
// then has long sums for only some of its elements: for one slot, and as many more as fit half the
// bytes of the running values.

namespace strew::cpu {
namespace {

// An exact sum that is still empty is known by its -0, and leaves the old value as it is.
bool has_counts(const Reduction& reduction, Strategy strategy, std::int64_t elements) {
  return !reduction.exact || !reduction.include_self || reduction.op == Op::mean ||
         has_runs(strategy) || elements > 1;
}

std::int64_t long_sum_bytes_per_element(const Reduction& reduction, Strategy strategy) {
  return has_runs(strategy) ? OverflowSums::bytes_per_sum(reduction) : running_size(reduction) / 2;
}

std::int64_t element_bytes(const Reduction& reduction, Strategy strategy) {
  if (!reduction.exact) return running_size(reduction);
  return running_size(reduction) + long_sum_bytes_per_element(reduction, strategy);
}

}  // namespace

Rows tile_rows(const Schedule& schedule, const Tile& tile, std::int64_t outer,
               std::int64_t columns) {
  const std::int64_t size = running_size(schedule.nest.reduction);
  Rows rows{tile.values + outer * schedule.tile.slots * columns * size, columns * size, size,
            false};
  rows.overflow_sums = tile.overflow_sums;
  return rows;
}

void for_each_reached(const Tile& tile, const SlotRows& dst_rows, Range slots,
                      FunctionRef<void(const Pairs&, const std::int64_t*)> visit) {
  slots.for_each_piece(kBlockSteps, [&, dst_rows](Range some) {
    Block reached;
    std::int64_t counts[kBlockSteps];
    std::int64_t count = 0;
    for (std::int64_t slot = some.begin; slot < some.end; ++slot) {
      reached.dst_rows[count] = dst_rows[slot];
      reached.src_rows[count] = slot;
      counts[count] = tile.counts[slot];
      count += tile.counts[slot] > 0 ? 1 : 0;
    }
    visit({reached.dst_rows, reached.src_rows, count}, counts);
  });
}

std::int64_t most_element_bytes(const Reduction& reduction) {
  return element_bytes(reduction, Strategy::sort);
}

std::int64_t slot_bytes(const Reduction& reduction, Strategy strategy, std::int64_t elements) {
  const std::int64_t numbers =
      (has_counts(reduction, strategy, elements) ? 1 : 0) + (has_runs(strategy) ? 1 : 0);
  return elements * element_bytes(reduction, strategy) +
         numbers * std::int64_t{sizeof(std::int64_t)};
}

std::int64_t reserve_bytes(const Reduction& reduction, Strategy strategy, std::int64_t elements) {
  return reduction.exact && !has_runs(strategy) ? elements * OverflowSums::bytes_per_sum(reduction)
                                                : 0;
}

Tile carve_tile(const Schedule& schedule, Arena& arena) {
  const Reduction& reduction = schedule.nest.reduction;
  const TileShape& shape = schedule.tile;
  const std::int64_t per_slot = shape.outer_size * shape.columns;
  const std::int64_t elements = shape.slots * per_slot;
  Tile tile;
  tile.values = arena.take<std::byte>(elements * running_size(reduction));
  if (has_counts(reduction, schedule.strategy, per_slot))
    tile.counts = arena.take<std::int64_t>(shape.slots);
  if (has_runs(schedule.strategy)) tile.dst_rows = arena.take<std::int64_t>(shape.slots);
  if (!reduction.exact) return tile;

  const std::int64_t bytes = reserve_bytes(reduction, schedule.strategy, per_slot) +
                             elements * long_sum_bytes_per_element(reduction, schedule.strategy);
  tile.overflow_sums = arena.take<OverflowSums>(1);
  tile.overflow_memory = {arena.take<std::byte>(bytes), static_cast<std::size_t>(bytes)};
  return tile;
}

}  // namespace strew::cpu
