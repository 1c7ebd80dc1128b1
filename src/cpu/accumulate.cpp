#include "cpu/sink.hpp"
#include "cpu/values.hpp"

// A wide accumulator, a count and a first update that replaces the old value are all state beyond
// the stored element. It lives in a tile from a destination's first update to its last, so the work
// is cut by destination and never by input.

namespace strew::cpu {
namespace {

class Accumulator {
 public:
  Accumulator(const Run& run, int worker, const WindowPart& window)
      : run_(run),
        reduction_(run.nest.reduction),
        window_(window),
        tile_(run.scratch.tile(worker)),
        capacity_(run.schedule.tile.slots),
        size_(running_size(reduction_)) {}

  // Each key has its own slot, so keys beyond the tile wait for another pass over the source.
  void take_range(Range keys, Source source) {
    while (!keys.empty()) {
      const Range taken{keys.begin, std::min(keys.end, keys.begin + capacity_)};
      const auto key_of = [&](std::int64_t slot) { return taken.begin + slot; };
      std::int64_t next_key = keys.end;
      std::fill_n(tile_.counts, taken.size(), 0);
      source(keys, [&](Block& block) {
        if (taken != keys) next_key = std::min(next_key, defer_from(taken.end, block));
        for (std::int64_t i = 0; i < block.count; ++i) block.keys[i] -= taken.begin;
        add(block.keys, block.positions, block.count, key_of);
      });
      finish(taken.size(), key_of);
      keys.begin = next_key;
    }
  }

  // Each run of equal keys takes the next slot, and a full tile is emptied between two runs.
  void take_sorted(Range keys, Source source) {
    const auto key_of = [this](std::int64_t slot) { return tile_.keys[slot]; };
    std::int64_t used = 0;
    std::int64_t last_key = -1;
    source(keys, [&](Block& block) {
      std::int64_t first = 0;
      for (std::int64_t i = 0; i < block.count; ++i) {
        const bool is_new = block.keys[i] != last_key;
        if (used == capacity_ && is_new) {
          add(block.keys + first, block.positions + first, i - first, key_of);
          finish(used, key_of);
          first = i;
          used = 0;
        }
        if (is_new) {
          tile_.counts[used] = 0;
          tile_.keys[used++] = last_key = block.keys[i];
        }
        block.keys[i] = used - 1;
      }
      add(block.keys + first, block.positions + first, block.count - first, key_of);
    });
    finish(used, key_of);
  }

 private:
  // Takes the keys from `end` on out of the block, and returns the least of them.
  std::int64_t defer_from(std::int64_t end, Block& block) const {
    std::int64_t least = INT64_MAX;
    for (std::int64_t i = 0; i < block.count; ++i)
      least = std::min(least, block.keys[i] >= end ? block.keys[i] : INT64_MAX);
    block.count = run_.kernels.keep(block.keys, block.positions, block.count, 0, end);
    return least;
  }

  [[nodiscard]] Rows running_rows(std::int64_t plane) const {
    const std::int64_t row_bytes = window_.columns.size() * size_;
    return {tile_.values + plane * capacity_ * row_bytes, row_bytes, size_, false};
  }

  template <class KeyOf>
  void add(std::int64_t* slots, std::int64_t* positions, std::int64_t count, KeyOf key_of) {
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
    for (std::int64_t i = 0; from_old && i < started; ++i)
      fresh.positions[i] = key_of(fresh.keys[i]);

    const std::int64_t width = window_.columns.size();
    for_each_plane(run_, window_, [&](std::int64_t plane, const Rows& target, const Rows& values) {
      const Rows running = running_rows(plane);
      const Pairs firsts{fresh.keys, fresh.positions, started};
      if (from_old) {
        transfer_rows(run_, run_.fold.start, firsts, running, target, width);
      } else {
        start_from_updates(run_, firsts, running, values, width);
      }
      apply_updates(run_, {slots, positions, kept}, running, values, width);
    });
  }

  template <class KeyOf>
  void finish(std::int64_t used, KeyOf key_of) {
    const std::int64_t width = window_.columns.size();
    Range{0, used}.for_each_piece(kBlockSteps, [&](Range slots) {
      Block reached;
      std::int64_t counts[kBlockSteps];
      std::int64_t count = 0;
      for (std::int64_t slot = slots.begin; slot < slots.end; ++slot) {
        reached.keys[count] = key_of(slot);
        reached.positions[count] = slot;
        counts[count] = tile_.counts[slot] + reduction_.self_count;
        count += tile_.counts[slot] > 0 ? 1 : 0;
      }
      const Pairs pairs{reached.keys, reached.positions, count};
      for_each_plane(run_, window_, [&](std::int64_t plane, const Rows& target, const Rows&) {
        if (reduction_.op == Op::mean) {
          run_.fold.finish_mean(pairs, {target, running_rows(plane), width, {}}, counts,
                                reduction_.mean);
        } else {
          transfer_rows(run_, run_.fold.finish, pairs, target, running_rows(plane), width);
        }
      });
    });
  }

  const Run& run_;
  const Reduction& reduction_;
  const WindowPart window_;
  const Tile tile_;
  const std::int64_t capacity_;
  const std::int64_t size_;
};

}  // namespace

void accumulate_share(const Run& run, const Share& share, Source source) {
  const TileShape& tile = run.schedule.tile;
  share.window.planes.for_each_piece(tile.planes, [&](Range planes) {
    share.window.columns.for_each_piece(tile.columns, [&](Range columns) {
      Accumulator accumulator(run, share.worker, {planes, columns});
      if (has_runs(run.schedule.strategy)) {
        accumulator.take_sorted(share.keys, source);
      } else {
        accumulator.take_range(share.keys, source);
      }
    });
  });
}

}  // namespace strew::cpu
