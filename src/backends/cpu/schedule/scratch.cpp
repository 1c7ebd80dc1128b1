#include "backends/cpu/schedule/scratch.hpp"

#include "base/layout.hpp"

namespace strew::cpu {

Scratch::Scratch(const Problem& problem, const Schedule& schedule, Arena& arena)
    : schedule_(schedule) {
  const std::int64_t workers = schedule.workers.count();
  if (schedule.guard == Guard::undo) undo = arena.take<std::byte>(byte_count(problem.out));
  if (schedule.strategy == Strategy::scan || schedule.strategy == Strategy::merge)
    cuts = arena.take<std::int64_t>(workers + 1);
  records = arena.take<Record>(schedule.slab_steps);
  if (schedule.strategy == Strategy::sort) spare_records = arena.take<Record>(schedule.slab_steps);
  cursors = arena.take<std::int64_t>(workers * schedule.buckets);
  bucket_ends = arena.take<std::int64_t>(schedule.buckets);
  tables = arena.take<std::uint32_t>(schedule.tables * schedule.nest.dst_rows.count);
  if (schedule.tile.slots == 0) return;
  Arena one_tile;
  carve_tile(schedule, one_tile);
  tile_bytes_ = static_cast<std::int64_t>(one_tile.used());
  tiles_ = arena.take<std::byte>(workers * tile_bytes_);
}

Tile Scratch::tile(int worker) const {
  Arena arena(tiles_ + worker * tile_bytes_);
  return carve_tile(schedule_, arena);
}

}  // namespace strew::cpu
