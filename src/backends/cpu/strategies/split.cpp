#include <cstdlib>

#include "backends/cpu/pipeline/sink.hpp"
#include "backends/cpu/pipeline/steps.hpp"

// Cuts the work along an axis whose parts share no destination, so that each part is a plain loop.

namespace strew::cpu {
namespace {

// `Stream::skips`, from what the rule does with the two extremes.
unsigned skipped_sides(const AxisRule& rule) {
  const auto skips = [&rule](Int128 value) {
    const Fate fate = place({value, true}, 0, rule).fate;
    return fate == Fate::skipped || fate == Fate::padding ? 1U : 0U;
  };
  return skips(INT64_MAX) | skips(INT64_MIN) << 1U;
}

// Where the steps of the next batch entry will fall, if there are enough to touch most of it.
void aim_at_next_entry(const LoopNest& nest, Stream& stream) {
  if (nest.steps.size() < 2 || stream.width > 1 || stream.target_step != 0 ||
      stream.index_stride < 0)
    return;
  const std::int64_t step =
      ceil_div(static_cast<std::int64_t>(stream.starts) * stream.index_stride, stream.count);
  if (step > kLineBytes / 8) return;
  stream.next_target =
      stream.target + nest.steps[nest.steps.size() - 2].key_stride * nest.keys.unit;
  stream.next_step = step;
}

StreamKernel stream_kernel(const Run& run) {
  const int wide_index = run.problem.components[0].rule.dtype == DType::int64 ? 1 : 0;
  if (run.problem.direction == Direction::gather) return run.fold.gather_stream[wide_index];
  return (run.nest.row.extent > 1 ? run.fold.scatter_row_stream
                                  : run.fold.scatter_stream)[wide_index];
}

std::int64_t stream_stretch(const Run& run, const WindowPart& plane, const Stretch& stretch) {
  const IndexRun& index = stretch.components[0];
  const StreamKernel kernel = stream_kernel(run);
  auto outside = run.problem.fill;
  std::int64_t done = 0;
  for_each_plane(run, plane, [&](std::int64_t, const Rows& target, const Rows& values) {
    Stream stream{.indices = index.data,
                  .count = stretch.count,
                  .starts = static_cast<std::uint64_t>(index.last + 1),
                  .target = target.base + stretch.keys.first * target.unit,
                  .index_stride = index.key_stride * target.unit,
                  .target_step = stretch.keys.step * target.unit,
                  .values = values.base + stretch.positions.first * values.unit,
                  .value_step = stretch.positions.step * values.unit,
                  .width = plane.columns.size(),
                  .nan = run.nest.reduction.nan,
                  .wrap = index.wrap,
                  .skips = skipped_sides(run.problem.components[0].rule),
                  .outside = outside.data(),
                  .prefetches = run.schedule.prefetch_stream};
    aim_at_next_entry(run.nest, stream);
    done = kernel(stream);
  });
  run.count(&Counters::elements, done);
  return done;
}

void gather_block(const Run& run, const WindowPart& window, const Block& block, bool fills) {
  const Pairs pairs{block.positions, block.keys, block.count};
  const Rows fill{const_cast<std::byte*>(run.problem.fill.data()), 0, 0, false};
  for_each_plane(run, window, [&](std::int64_t, const Rows& target, const Rows& values) {
    transfer_rows(run, run.fold.apply, pairs, values, fills ? fill : target, window.columns.size());
  });
}

// A gather, or a scatter without running values.
void run_stateless_part(const Run& run, Steps steps, const WindowPart& part) {
  const bool gathers = run.problem.direction == Direction::gather;
  part.planes.for_each_piece(run.schedule.planes_per_pass, [&](Range planes) {
    const WindowPart window{planes, part.columns};
    const auto transfer = [&](Block& block) {
      if (gathers) return gather_block(run, window, block, false);
      apply_pairs(run, window, {block.keys, block.positions, block.count});
    };
    const auto fill = [&](Block& block) { gather_block(run, window, block, true); };
    const auto stream = [&](const Stretch& stretch) {
      return stream_stretch(run, window, stretch);
    };
    const Receiver receive_skipped = fill;
    const Shortcut shortcut = stream;
    resolve_steps(run, steps,
                  {transfer, all_keys(run), gathers ? &receive_skipped : nullptr,
                   run.schedule.streams ? &shortcut : nullptr});
  });
}

void accumulate_steps(const Run& run, Steps steps, const Share& share) {
  accumulate_share(run, share, [&](Range keys, Receiver receive) {
    resolve_steps(run, steps, {receive, keys});
  });
}

// The keys of some batch entries that differ only on the innermost batch axis.
Range keys_of(const LoopNest& nest, const Batch& batch, Range entries) {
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
    accumulate_steps(run, steps, share);
  }
}

}  // namespace

void run_split(const Run& run) {
  const Schedule& schedule = run.schedule;
  const LoopNest& nest = run.nest;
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
            window.columns.part(part, schedule.parts, kLineBytes / size_of(nest.reduction.element));
        break;
    }
    const Share share{worker, all_keys(run), window};
    if (nest.reduction.is_stateless()) {
      run_stateless_part(run, steps, window);
    } else if (batch.axes == 0) {
      accumulate_steps(run, steps, share);
    } else {
      accumulate_part(run, batch, steps, share);
    }
  });
}

}  // namespace strew::cpu
