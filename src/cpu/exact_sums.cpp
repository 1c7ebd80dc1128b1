#include "cpu/exact_sums.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "cpu/values.hpp"

namespace strew::cpu {
namespace {

void fill_with_negative_zeros(std::byte* memory, std::int64_t bytes) {
  constexpr std::int64_t kPattern = 4096;
  const std::int64_t first = std::min(bytes, kPattern);
  std::fill_n(reinterpret_cast<double*>(memory), first / sizeof(double), -0.0);
  Range{first, bytes}.for_each_piece(kPattern, [&](Range piece) {
    std::memcpy(memory + piece.begin, memory, static_cast<std::size_t>(piece.size()));
  });
}

}  // namespace

ExactSums::ExactSums(const Run& run, const Tile& tile, const WindowPart& window)
    : run_(run),
      tile_(tile),
      window_(window),
      spills_(*std::construct_at(tile.spills, run.nest.reduction, tile.values, tile.spill_memory)),
      is_one_row_(window.columns.size() == 1 && !has_runs(run.schedule.strategy) &&
                  run.nest.reduction.include_self && run.nest.reduction.op != Op::mean) {}

Rows ExactSums::running_rows(std::int64_t plane) const {
  return tile_rows(run_.schedule, tile_, plane, window_.columns.size());
}

void ExactSums::clear(std::int64_t slots) {
  spills_.clear();
  if (!is_one_row_) std::fill_n(tile_.counts, slots, 0);
  for (std::int64_t plane = 0; plane < window_.planes.size(); ++plane) {
    const Rows running = running_rows(plane);
    fill_with_negative_zeros(running.base, slots * running.unit);
  }
}

void ExactSums::add(const Block& block, Range some, const SlotKeys& /*keys*/) {
  if (has_overflowed()) return;
  const Pairs pairs{block.keys + some.begin, block.positions + some.begin, some.size(), block.count - some.end};
  if (!is_one_row_) {
    std::int64_t* counts = tile_.counts;
    for (std::int64_t i = 0; i < pairs.count; ++i) ++counts[pairs.to[i]];
  }
  for_each_plane(run_, window_, [&](std::int64_t plane, const Rows&, const Rows& values) {
    apply_updates(run_, pairs, running_rows(plane), values,
                  window_.columns.size());
  });
}

void ExactSums::add(const Tile& other) {
  for (std::int64_t slot = 0; !is_one_row_ && slot < run_.schedule.tile.slots; ++slot)
    tile_.counts[slot] += other.counts[slot];
  other.spills->seal();
  spills_.take_all(*other.spills);
}

void ExactSums::finish(const SlotKeys& keys) {
  spills_.seal();
  if (is_one_row_) {
    const std::int64_t first_slot = 0;
    for_each_plane(run_, window_, [&](std::int64_t plane, Rows target, const Rows&) {
      target.stride = target.unit;
      run_.fold.finish_exact({&keys.first, &first_slot, 1},
                             {target, running_rows(plane), keys.count, {}}, nullptr);
    });
    return;
  }
  for_each_reached(
      tile_, keys, run_.nest.reduction, [&](const Pairs& pairs, const std::int64_t* counts) {
        for_each_plane(run_, window_, [&](std::int64_t plane, const Rows& target, const Rows&) {
          run_.fold.finish_exact(pairs, {target, running_rows(plane), window_.columns.size(), {}},
                                 counts);
        });
      });
}

}  // namespace strew::cpu
