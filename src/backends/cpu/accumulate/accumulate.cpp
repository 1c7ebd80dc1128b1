#include "backends/cpu/accumulate/exact_sums.hpp"
#include "backends/cpu/pipeline/apply_block.hpp"
#include "backends/cpu/pipeline/values.hpp"

// A wide or exact accumulator, a count and a first update that replaces the old value are all state
// beyond the stored element. It lives in a tile from a destination's first update to its last, so
// the work is cut by destination and never by input.

namespace strew::cpu {
namespace {

// Running values that round at each update, as `ExactSums` do not.
class RoundedValues {
 public:
  RoundedValues(const RunContext& context, const Tile& tile, const WindowPart& window)
      : context_(context), reduction_(context.nest.reduction), tile_(tile), window_(window) {}

  void clear(std::int64_t slots) const { std::fill_n(tile_.counts, slots, 0); }

  void add(Block& block, Range some, const SlotRows dst_rows) const {
    std::int64_t* slots = block.dst_rows + some.begin;
    std::int64_t* src_rows = block.src_rows + some.begin;
    const std::int64_t count = some.size();
    // A slot starts from the old value, or else from its first update, which then leaves the list.
    const bool from_old = reduction_.include_self;
    std::int64_t* counts = tile_.counts;
    Block fresh;
    std::int64_t earlier[kBlockSteps];
    std::int64_t places[kBlockSteps];
    std::int64_t started = 0;
    // No address here depends on a count, or each load would wait for the store before it.
    for (std::int64_t i = 0; i < count; ++i) {
      earlier[i] = counts[slots[i]]++;
      started += earlier[i] == 0 ? 1 : 0;
    }
    if (started > 0) {
      context_.kernels.write_ramp(places, count, {0, 1});
      context_.kernels.keep(earlier, places, count, 0, 1);
    }
    std::int64_t kept = count;
    for (std::int64_t i = 0; i < started; ++i) {
      fresh.dst_rows[i] = slots[places[i]];
      fresh.src_rows[i] = from_old ? dst_rows[fresh.dst_rows[i]] : src_rows[places[i]];
      if (!from_old) slots[places[i]] = -1;
    }
    if (!from_old && started > 0)
      kept = context_.kernels.keep(slots, src_rows, count, 0, INT64_MAX);

    const std::int64_t width = window_.columns.size();
    for_each_window_row(
        context_, window_, [&](std::int64_t outer, const Rows& target, const Rows& values) {
          const Rows running = running_rows(outer);
          const Pairs firsts{fresh.dst_rows, fresh.src_rows, started};
          if (from_old) {
            transfer_rows(context_, context_.fold.init, firsts, running, target, width);
          } else {
            start_from_updates(context_, firsts, running, values, width);
          }
          apply_updates(context_, {slots, src_rows, kept}, running, values, width);
        });
  }

  static bool is_out_of_room() { return false; }

  void finish(const SlotRows& dst_rows, std::int64_t slots) const {
    const std::int64_t width = window_.columns.size();
    const FoldKernels& fold = context_.fold;
    for_each_reached(tile_, dst_rows, {0, slots}, [&](const Pairs& pairs, const auto* counts) {
      for_each_window_row(context_, window_, [&](std::int64_t outer, const Rows& to, const Rows&) {
        const Rows running = running_rows(outer);
        if (fold.store != nullptr)
          return transfer_rows(context_, fold.store, pairs, to, running, width);
        fold.finish(pairs, {to, running, width, {}}, counts, reduction_);
      });
    });
  }

 private:
  [[nodiscard]] Rows running_rows(std::int64_t outer) const {
    return tile_rows(context_.schedule, tile_, outer, window_.columns.size());
  }

  const RunContext& context_;
  const Reduction& reduction_;
  const Tile tile_;
  const WindowPart window_;
};

// Gives the dst rows their slots.
template <class Values>
class Accumulator {
 public:
  Accumulator(const RunContext& context, const Tile& tile, const WindowPart& window)
      : context_(context),
        tile_(tile),
        values_(context, tile, window),
        capacity_(context.schedule.tile.slots) {}

  void take(Range dst_rows, BlockSource source) {
    return has_runs(context_.schedule.strategy) ? take_sorted(dst_rows, source)
                                                : take_range(dst_rows, source);
  }

 private:
  // Each dst row has its own slot, so dst rows beyond the tile wait for another pass over the
  // source.
  void take_range(Range dst_rows, BlockSource source) {
    while (!dst_rows.empty()) {
      const Range taken{dst_rows.begin, std::min(dst_rows.end, dst_rows.begin + capacity_)};
      const SlotRows slots{nullptr, taken.begin};
      std::int64_t next_dst_row = dst_rows.end;
      values_.clear(taken.size());
      source(dst_rows, [&](Block& block) {
        if (taken != dst_rows) next_dst_row = std::min(next_dst_row, defer_from(taken.end, block));
        if (taken.begin != 0) {
          context_.kernels.unpack(block.dst_rows,
                                  reinterpret_cast<const std::uint64_t*>(block.dst_rows),
                                  block.count, {0, UINT64_MAX}, {-taken.begin, 1});
        }
        values_.add(block, {0, block.count}, slots);
      });
      if (context_.refused) return;
      if (values_.is_out_of_room()) {
        capacity_ = ceil_div(taken.size(), 2);
        continue;
      }
      values_.finish(slots, taken.size());
      dst_rows.begin = next_dst_row;
    }
  }

  // Each run of equal dst rows takes the next slot, and a full tile is emptied between two runs.
  void take_sorted(Range dst_rows, BlockSource source) {
    const SlotRows slots{tile_.dst_rows, 0};
    std::int64_t used = 0;
    std::int64_t last_dst_row = -1;
    values_.clear(capacity_);
    source(dst_rows, [&](Block& block) {
      std::int64_t first = 0;
      for (std::int64_t i = 0; i < block.count; ++i) {
        const bool is_new = block.dst_rows[i] != last_dst_row;
        if (used == capacity_ && is_new) {
          values_.add(block, {first, i}, slots);
          values_.finish(slots, used);
          values_.clear(capacity_);
          first = i;
          used = 0;
        }
        if (is_new) tile_.dst_rows[used++] = last_dst_row = block.dst_rows[i];
        block.dst_rows[i] = used - 1;
      }
      values_.add(block, {first, block.count}, slots);
    });
    values_.finish(slots, used);
  }

  // Takes the dst rows from `end` on out of the block, and returns the least of them.
  std::int64_t defer_from(std::int64_t end, Block& block) const {
    std::int64_t least = INT64_MAX;
    for (std::int64_t i = 0; i < block.count; ++i)
      least = std::min(least, block.dst_rows[i] >= end ? block.dst_rows[i] : INT64_MAX);
    block.count = context_.kernels.keep(block.dst_rows, block.src_rows, block.count, 0, end);
    return least;
  }

  const RunContext& context_;
  const Tile tile_;
  Values values_;
  std::int64_t capacity_;
};

}  // namespace

void accumulate_range(const RunContext& context, const WorkerRange& owned, BlockSource source) {
  const TileShape& shape = context.schedule.tile;
  const Tile tile = context.scratch.tile(owned.worker);
  owned.window.outer_window.for_each_piece(shape.outer_size, [&](Range outer_window) {
    owned.window.columns.for_each_piece(shape.columns, [&](Range columns) {
      if (context.nest.reduction.exact) {
        Accumulator<ExactSums>(context, tile, {outer_window, columns}).take(owned.dst_rows, source);
      } else {
        Accumulator<RoundedValues>(context, tile, {outer_window, columns})
            .take(owned.dst_rows, source);
      }
    });
  });
}

}  // namespace strew::cpu
