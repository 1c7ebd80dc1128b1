#include "backends/cpu/pipeline/stream.hpp"

#include "backends/cpu/pipeline/dropped.hpp"
#include "backends/cpu/tally.hpp"

namespace strew::cpu {
namespace {

// `Stream::skips`, from what the rule does with the two extremes.
unsigned skipped_sides(const AxisRule& rule) {
  return (is_dropped(INT64_MAX, rule) ? 1U : 0U) | (is_dropped(INT64_MIN, rule) ? 2U : 0U);
}

// Has the stream prefetch the target of the next batch entry or window row, if its steps will touch
// most of that.
void aim_at_next_entry(const LoopNest& nest, Stream& stream) {
  if ((nest.steps.size() < 2 && nest.outer_window.empty()) || stream.width > 1 ||
      stream.target_stride != 0 || stream.index_stride < 0)
    return;
  const std::int64_t stride =
      ceil_div(static_cast<std::int64_t>(stream.starts) * stream.index_stride, stream.count);
  if (stride > kLineBytes / 8) return;
  stream.next_target = stream.target + (nest.steps.size() < 2
                                            ? nest.outer_window.back().target_stride
                                            : round_axis(nest).dst_row_stride * nest.dst_rows.unit);
  stream.next_stride = stride;
}

// Returns the steps done.
std::int64_t run_rounds(StreamKernel kernel, Stream stream, const StreamRounds& rounds) {
  if (stream.count < kShortestStream) {
    stream.rounds = rounds;
    return kernel(stream);
  }
  for (std::int64_t round = 0; round < rounds.count; ++round) {
    const std::int64_t done = kernel(stream);
    if (done < stream.count) return round * stream.count + done;
    stream.indices += rounds.indices_stride;
    stream.target += rounds.target_stride;
    stream.values += rounds.values_stride;
    if (stream.next_stride != 0) stream.next_target += rounds.target_stride;
  }
  return rounds.count * stream.count;
}

StreamRounds rounds_of(const LoopNest& nest, const Stretch& stretch) {
  if (stretch.rounds == 1) return {};
  const StepAxis& axis = round_axis(nest);
  return {stretch.rounds, axis.index_strides[0], axis.dst_row_stride * nest.dst_rows.unit,
          axis.src_row_stride * nest.src_rows.unit};
}

bool gathers(const RunContext& context) { return context.problem.direction == Direction::gather; }

std::int64_t stream_indices(const RunContext& context, const Stretch& stretch, const Rows& target,
                            const Rows& values, std::int64_t width) {
  const FoldKernels& fold = context.fold;
  const StreamKernel* kernels =
      context.nest.row.extent > 1
          ? (gathers(context) ? fold.gather_row_stream : fold.scatter_row_stream)
          : (gathers(context) ? fold.gather_stream : fold.scatter_stream);
  const IndexSpan& index = stretch.components[0];
  auto outside = context.problem.fill;
  Stream stream{.indices = index.data,
                .count = stretch.count,
                .starts = static_cast<std::uint64_t>(index.last + 1),
                .target = target.base,
                .index_stride = index.dst_row_stride * target.unit,
                .target_stride = stretch.dst_rows.stride * target.unit,
                .values = values.base,
                .value_stride = stretch.src_rows.stride * values.unit,
                .width = width,
                .nan = context.nest.reduction.nan,
                .wrap = index.wrap,
                .skips = skipped_sides(context.problem.components[0].rule),
                .outside = outside.data(),
                .prefetches = context.schedule.prefetch_stream,
                .prefetches_target = context.schedule.prefetch_target};
  aim_at_next_entry(context.nest, stream);
  const bool has_rounds = context.nest.row.extent == 1;
  return run_rounds(kernels[index.dtype == DType::int64 ? 1 : 0], stream,
                    has_rounds ? rounds_of(context.nest, stretch) : StreamRounds{});
}

std::int64_t stream_tuples(const RunContext& context, const Stretch& stretch, const Rows& target,
                           const Rows& values) {
  const TupleStreamKernel kernel =
      gathers(context) ? context.fold.gather_tuple_stream : context.fold.scatter_tuple_stream;
  if (kernel == nullptr) return 0;
  return kernel({.components = stretch.components,
                 .depth = context.problem.components.size(),
                 .count = stretch.count,
                 .target = target.base,
                 .values = values.base,
                 .nan = context.nest.reduction.nan,
                 .target_level = context.schedule.target_level});
}

}  // namespace

std::int64_t stream_stretch(const RunContext& context, const WindowPart& window,
                            const Stretch& stretch) {
  std::int64_t done = 0;
  for_each_window_row(context, window, [&](std::int64_t, Rows target, Rows values) {
    target.base += stretch.dst_rows.first * target.unit;
    values.base += stretch.src_rows.first * values.unit;
    done = context.problem.components.size() > 1
               ? stream_tuples(context, stretch, target, values)
               : stream_indices(context, stretch, target, values, window.columns.size());
  });
  tally(context.counters, &Counters::elements, done);
  return done;
}

}  // namespace strew::cpu
