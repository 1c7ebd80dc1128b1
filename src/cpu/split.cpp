#include <cstdlib>

#include "cpu/sink.hpp"
#include "cpu/steps.hpp"

// Cuts the work along an axis whose parts share no destination, so that each part is a plain loop.

namespace strew::cpu {
namespace {

void gather_part(const Run& run, Steps steps, const WindowPart& window) {
  const std::int64_t width = window.columns.size();
  window.planes.for_each_piece(run.schedule.planes_per_pass, [&](Range planes) {
    const auto copy = [&](const Block& block, bool fills) {
      const Pairs pairs{block.positions, block.keys, block.count};
      const Rows fill{const_cast<std::byte*>(run.problem.fill.data()), 0, 0, false};
      for_each_plane(
          run, {planes, window.columns}, [&](std::int64_t, const Rows& target, const Rows& values) {
            transfer_rows(run, run.fold.apply, pairs, values, fills ? fill : target, width);
          });
    };
    resolve_steps(
        run, steps, [&](Block& block) { copy(block, false); },
        [&](Block& block) { copy(block, true); });
  });
}

void scatter_part(const Run& run, Steps steps, const Share& share) {
  scatter_share(run, share,
                [&](Range keys, Receiver receive) { resolve_steps(run, steps, keys, receive); });
}

// The keys of some batch entries that differ only on the innermost batch axis.
Range keys_of(const Nest& nest, const Batch& batch, Range entries) {
  std::int64_t first = 0;
  std::int64_t spread = 0;
  std::int64_t rest = entries.begin;
  for (int a = batch.axes - 1; a >= 0; --a) {
    const StepAxis& axis = nest.steps[a];
    const std::int64_t low = rest % axis.extent;
    const std::int64_t high = a == batch.axes - 1 ? low + entries.size() - 1 : low;
    rest /= axis.extent;
    if (axis.slides != kNoAxis) continue;
    first += std::abs(axis.key_stride) * (axis.key_stride < 0 ? axis.extent - 1 - high : low);
    spread += std::abs(axis.key_stride) * (high - low);
  }
  return {first, first + spread + batch.keys_per_entry};
}

// Takes as many batch entries at a time as have their keys in one tile.
void accumulate_part(const Run& run, const Batch& batch, Steps steps, Share share) {
  const StepAxis& axis = run.nest.steps[batch.axes - 1];
  const std::int64_t room =
      std::max<std::int64_t>(run.schedule.tile.slots - batch.keys_per_entry, 0);
  // Entries far apart would spread over mostly unused slots.
  const std::int64_t stride = std::max<std::int64_t>(std::abs(axis.key_stride), 1);
  const std::int64_t at_once = stride / 8 > batch.keys_per_entry ? 1 : 1 + room / stride;
  const std::int64_t end = steps.numbers.end / batch.steps_per_entry;
  for (Range entries{0, steps.numbers.begin / batch.steps_per_entry}; entries.end < end;) {
    entries.begin = entries.end;
    entries.end +=
        std::min({at_once, end - entries.begin, axis.extent - entries.begin % axis.extent});
    share.keys = keys_of(run.nest, batch, entries);
    steps.numbers = {entries.begin * batch.steps_per_entry, entries.end * batch.steps_per_entry};
    scatter_part(run, steps, share);
  }
}

}  // namespace

void run_split(const Run& run) {
  const Schedule& schedule = run.schedule;
  const Nest& nest = run.nest;
  const Batch batch(nest);
  run.copy_x();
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
      case SplitAxis::planes:
        window.planes = window.planes.part(part, schedule.parts);
        break;
      case SplitAxis::columns:
        window.columns =
            window.columns.part(part, schedule.parts, 64 / size_of(nest.reduction.element));
        break;
    }
    const Share share{worker, all_keys(run), window};
    if (run.problem.direction == Direction::gather) {
      gather_part(run, steps, window);
    } else if (nest.reduction.is_stateless() || batch.axes == 0) {
      scatter_part(run, steps, share);
    } else {
      accumulate_part(run, batch, steps, share);
    }
  });
}

}  // namespace strew::cpu
