#include "backends/cpu/accumulate/exact_sums.hpp"
#include "backends/cpu/pipeline/sink.hpp"
#include "backends/cpu/pipeline/values.hpp"

// A wide or exact accumulator, a count and a first update that replaces the old value are all state
// beyond the stored element. It lives in a tile from a destination's first update to its last, so
// the work is cut by destination and never by input.

namespace strew::cpu {
namespace {

// Running values that round at each update, as `ExactSums` do not.
class RoundedValues {
 public:
  RoundedValues(const Run& run, const Tile& tile, const WindowPart& window)
      : run_(run), reduction_(run.nest.reduction), tile_(tile), window_(window) {}

  void clear(std::int64_t slots) const { std::fill_n(tile_.counts, slots, 0); }

  void add(Block& block, Range some, const SlotKeys keys) const {
    std::int64_t* slots = block.keys + some.begin;
    std::int64_t* positions = block.positions + some.begin;
    const std::int64_t count = some.size();
    // A slot starts from the old value, or else from its first update, which then leaves the list.
    const bool from_old = reduction_.include_self;
    std::int64_t* counts = tile_.counts;
    Block fresh;
    std::int64_t started = 0;
    std::int64_t kept = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t slot = slots[i];
      const std::int64_t position = positions[i];
      const bool is_first = counts[slot]++ == 0;
      fresh.keys[started] = slots[kept] = slot;
      fresh.positions[started] = positions[kept] = position;
      started += is_first ? 1 : 0;
      kept += from_old || !is_first ? 1 : 0;
    }
    for (std::int64_t i = 0; from_old && i < started; ++i) fresh.positions[i] = keys[fresh.keys[i]];

    const std::int64_t width = window_.columns.size();
    for_each_plane(run_, window_, [&](std::int64_t plane, const Rows& target, const Rows& values) {
      const Rows running = running_rows(plane);
      const Pairs firsts{fresh.keys, fresh.positions, started};
      if (from_old) {
        transfer_rows(run_, run_.fold.init, firsts, running, target, width);
      } else {
        start_from_updates(run_, firsts, running, values, width);
      }
      apply_updates(run_, {slots, positions, kept}, running, values, width);
    });
  }

  static bool has_overflowed() { return false; }

  void finish(const SlotKeys& keys, std::int64_t slots) const {
    const std::int64_t width = window_.columns.size();
    for_each_reached(tile_, keys, {0, slots}, [&](const Pairs& pairs, const std::int64_t* counts) {
      for_each_plane(run_, window_, [&](std::int64_t plane, const Rows& target, const Rows&) {
        if (run_.fold.finish != nullptr) {
          run_.fold.finish(pairs, {target, running_rows(plane), width, {}}, counts, reduction_);
        } else {
          transfer_rows(run_, run_.fold.store, pairs, target, running_rows(plane), width);
        }
      });
    });
  }

 private:
  [[nodiscard]] Rows running_rows(std::int64_t plane) const {
    return tile_rows(run_.schedule, tile_, plane, window_.columns.size());
  }

  const Run& run_;
  const Reduction& reduction_;
  const Tile tile_;
  const WindowPart window_;
};

// Gives the keys their slots.
template <class Values>
class Accumulator {
 public:
  Accumulator(const Run& run, const Tile& tile, const WindowPart& window)
      : run_(run), tile_(tile), values_(run, tile, window), capacity_(run.schedule.tile.slots) {}

  void take(Range keys, Source source) {
    return has_runs(run_.schedule.strategy) ? take_sorted(keys, source) : take_range(keys, source);
  }

 private:
  // Each key has its own slot, so keys beyond the tile wait for another pass over the source.
  void take_range(Range keys, Source source) {
    while (!keys.empty()) {
      const Range taken{keys.begin, std::min(keys.end, keys.begin + capacity_)};
      const SlotKeys slots{nullptr, taken.begin};
      std::int64_t next_key = keys.end;
      values_.clear(taken.size());
      source(keys, [&](Block& block) {
        if (taken != keys) next_key = std::min(next_key, defer_from(taken.end, block));
        if (taken.begin != 0) {
          run_.kernels.unpack(block.keys, reinterpret_cast<const std::uint64_t*>(block.keys),
                              block.count, {0, UINT64_MAX}, {-taken.begin, 1});
        }
        values_.add(block, {0, block.count}, slots);
      });
      if (run_.refused) return;
      if (values_.has_overflowed()) {
        capacity_ = ceil_div(taken.size(), 2);
        continue;
      }
      values_.finish(slots, taken.size());
      keys.begin = next_key;
    }
  }

  // Each run of equal keys takes the next slot, and a full tile is emptied between two runs.
  void take_sorted(Range keys, Source source) {
    const SlotKeys slots{tile_.keys, 0};
    std::int64_t used = 0;
    std::int64_t last_key = -1;
    values_.clear(capacity_);
    source(keys, [&](Block& block) {
      std::int64_t first = 0;
      for (std::int64_t i = 0; i < block.count; ++i) {
        const bool is_new = block.keys[i] != last_key;
        if (used == capacity_ && is_new) {
          values_.add(block, {first, i}, slots);
          values_.finish(slots, used);
          values_.clear(capacity_);
          first = i;
          used = 0;
        }
        if (is_new) tile_.keys[used++] = last_key = block.keys[i];
        block.keys[i] = used - 1;
      }
      values_.add(block, {first, block.count}, slots);
    });
    values_.finish(slots, used);
  }

  // Takes the keys from `end` on out of the block, and returns the least of them.
  std::int64_t defer_from(std::int64_t end, Block& block) const {
    std::int64_t least = INT64_MAX;
    for (std::int64_t i = 0; i < block.count; ++i)
      least = std::min(least, block.keys[i] >= end ? block.keys[i] : INT64_MAX);
    block.count = run_.kernels.keep(block.keys, block.positions, block.count, 0, end);
    return least;
  }

  const Run& run_;
  const Tile tile_;
  Values values_;
  std::int64_t capacity_;
};

}  // namespace

void accumulate_share(const Run& run, const Share& share, Source source) {
  const TileShape& shape = run.schedule.tile;
  const Tile tile = run.scratch.tile(share.worker);
  share.window.planes.for_each_piece(shape.planes, [&](Range planes) {
    share.window.columns.for_each_piece(shape.columns, [&](Range columns) {
      if (run.nest.reduction.exact) {
        Accumulator<ExactSums>(run, tile, {planes, columns}).take(share.keys, source);
      } else {
        Accumulator<RoundedValues>(run, tile, {planes, columns}).take(share.keys, source);
      }
    });
  });
}

}  // namespace strew::cpu
