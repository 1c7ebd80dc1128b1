#include <cstdlib>

#include "backends/cpu/pipeline/apply_block.hpp"
#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/pipeline/stream.hpp"

// Cuts the work along an axis whose parts share no destination, so that each part is a plain loop.

namespace strew::cpu {
namespace {

void gather_block(const RunContext& context, const WindowPart& window, const Block& block,
                  bool fills) {
  const Pairs pairs{block.src_rows, block.dst_rows, block.count};
  const Rows fill{const_cast<std::byte*>(context.problem.fill.data()), 0, 0, false};
  for_each_outer_loop(
      context, window, [&](const Rows& target, const Rows& values, const OuterLoop& loop) {
        const OuterLoop reversed{loop.count, loop.from_stride, fills ? 0 : loop.to_stride};
        transfer_rows(context, context.fold.apply, pairs, values, fills ? fill : target,
                      window.columns.size(), nullptr, reversed);
      });
}

// A gather, or a scatter without running values.
void run_stateless_part(const RunContext& context, Steps steps, const WindowPart& part) {
  const bool gathers = context.problem.direction == Direction::gather;
  part.outer_window.for_each_piece(context.schedule.outer_per_pass, [&](Range outer_window) {
    const WindowPart window{outer_window, part.columns};
    const auto transfer = [&](Block& block) {
      if (gathers) return gather_block(context, window, block, false);
      apply_block(context, window, {block.dst_rows, block.src_rows, block.count});
    };
    const auto fill = [&](Block& block) { gather_block(context, window, block, true); };
    const auto stream = [&](const Stretch& stretch) {
      return stream_stretch(context, window, stretch);
    };
    const Receiver receive_skipped = fill;
    const Shortcut shortcut = stream;
    resolve_steps(context, steps,
                  {transfer, all_dst_rows(context), gathers ? &receive_skipped : nullptr,
                   context.schedule.streams ? &shortcut : nullptr});
  });
}

void accumulate_steps(const RunContext& context, Steps steps, const WorkerRange& owned) {
  accumulate_range(context, owned, [&](Range dst_rows, Receiver receive) {
    resolve_steps(context, steps, {receive, dst_rows});
  });
}

// The dst rows of some batch entries that differ only on the innermost batch axis.
Range dst_rows_of(const LoopNest& nest, const Batch& batch, Range entries) {
  std::int64_t first = 0;
  std::int64_t spread = 0;
  std::int64_t rest = entries.begin;
  for (int a = batch.axes - 1; a >= 0; --a) {
    const StepAxis& axis = nest.steps[a];
    const std::int64_t low = rest % axis.extent;
    const std::int64_t high = a == batch.axes - 1 ? low + entries.size() - 1 : low;
    rest /= axis.extent;
    if (axis.slides != kNoAxis) continue;
    first +=
        std::abs(axis.dst_row_stride) * (axis.dst_row_stride < 0 ? axis.extent - 1 - high : low);
    spread += std::abs(axis.dst_row_stride) * (high - low);
  }
  return {first, first + spread + batch.dst_rows_per_entry};
}

// Takes as many batch entries at a time as have their dst rows in one tile.
void accumulate_part(const RunContext& context, const Batch& batch, Steps steps,
                     WorkerRange owned) {
  const StepAxis& axis = context.nest.steps[batch.axes - 1];
  const std::int64_t room =
      std::max<std::int64_t>(context.schedule.tile.slots - batch.dst_rows_per_entry, 0);
  // Entries far apart would spread over mostly unused slots.
  const std::int64_t stride = std::max<std::int64_t>(std::abs(axis.dst_row_stride), 1);
  const std::int64_t at_once = stride / 8 > batch.dst_rows_per_entry ? 1 : 1 + room / stride;
  const std::int64_t end = steps.numbers.end / batch.steps_per_entry;
  for (Range entries{0, steps.numbers.begin / batch.steps_per_entry}; entries.end < end;) {
    entries.begin = entries.end;
    entries.end +=
        std::min({at_once, end - entries.begin, axis.extent - entries.begin % axis.extent});
    owned.dst_rows = dst_rows_of(context.nest, batch, entries);
    steps.numbers = {entries.begin * batch.steps_per_entry, entries.end * batch.steps_per_entry};
    accumulate_steps(context, steps, owned);
  }
}

}  // namespace

void run_split(const RunContext& context) {
  const Schedule& schedule = context.schedule;
  const LoopNest& nest = context.nest;
  const Batch batch(nest);
  context.copy_x();
  schedule.workers.run(schedule.parts, [&](int worker, std::int64_t part) {
    Steps steps{{0, batch.entries * batch.steps_per_entry}};
    WindowPart window = whole_window(nest);
    switch (schedule.split_axis) {
      case SplitAxis::batch:
        steps.numbers = steps.numbers.part(part, schedule.parts, batch.steps_per_entry);
        break;
      case SplitAxis::lanes:
        steps.lanes = Range{0, nest.steps.back().extent}.part(part, schedule.parts);
        break;
      case SplitAxis::outer_window:
        window.outer_window = window.outer_window.part(part, schedule.parts);
        break;
      case SplitAxis::columns:
        window.columns =
            window.columns.part(part, schedule.parts, kLineBytes / size_of(nest.reduction.element));
        break;
    }
    const WorkerRange owned{worker, all_dst_rows(context), window};
    if (nest.reduction.is_stateless()) {
      run_stateless_part(context, steps, window);
    } else if (batch.axes == 0) {
      accumulate_steps(context, steps, owned);
    } else {
      accumulate_part(context, batch, steps, owned);
    }
  });
}

}  // namespace strew::cpu
