#include "backends/cpu/pipeline/steps.hpp"

#include "backends/cpu/tally.hpp"
#include "base/layout.hpp"

namespace strew::cpu {
namespace {

// Any negative dst row marks a step that is skipped.
constexpr Range kSkippedRows{INT64_MIN, 0};

// A stretch shorter than this costs more to set up than to resolve.
constexpr std::int64_t kShortestStretch = 16;

// Whether a short innermost axis can be taken crosswise: lane by lane, over a block of the axis
// outside it. That keeps each element's order unless both axes have one.
bool goes_crosswise(const LoopNest& nest, Steps steps) {
  const int last = nest.steps.size() - 1;
  const StepAxis& inner = nest.steps[last];
  return last > 0 && inner.extent < kShortestStretch && inner.slides == kNoAxis &&
         !(inner.ordered && nest.steps[last - 1].ordered) && steps.lanes.begin == 0 &&
         steps.lanes.end >= inner.extent;
}

// Walks the step axes in stretches along one of them, which the kernels resolve at once.
class Walker {
 public:
  Walker(const RunContext& context, Steps steps, const Shortcut* shortcut)
      : context_(context),
        nest_(context.nest),
        inner_(nest_.steps.size() - 1),
        steps_(steps),
        crosswise_(goes_crosswise(nest_, steps)),
        shortcut_(shortcut),
        next_(steps.numbers.begin),
        coordinates_(Dims::filled(nest_.steps.size(), 0)),
        drops_all_odd_(!is_flat() && !context.problem.splits_slots()) {
    std::int64_t rest = next_;
    for (int axis = inner_; rest > 0 && axis >= 0; --axis) {
      coordinates_[axis] = rest % nest_.steps[axis].extent;
      rest /= nest_.steps[axis].extent;
    }
    for (int c = 0; c < depth(); ++c) {
      const AxisRule& axis = rule(c);
      const std::int64_t wrap = axis.negative == Negative::from_end ? axis.extent : 0;
      // No slot that has to be split simply fits.
      const std::int64_t last = context.problem.splits_slots() ? -1 : axis.extent - axis.window;
      indices_[c] = {nullptr, 0, axis.dtype, wrap, last, nest_.dst_row_strides[c]};
      drops_all_odd_ = drops_all_odd_ && axis.bounds == Bounds::drop && !can_refuse(axis);
    }
  }

  // Fills `block` with the next steps; false if there are none, or an index has been refused.
  bool next(Block& block) {
    block.count = 0;
    has_skips_ = false;
    while (block.count < kBlockSteps && next_ < steps_.numbers.end) {
      if (shortcut_ != nullptr && block.count == 0 && take_shortcut()) continue;
      if (crosswise_ && take_crosswise(block)) break;
      take_along_lanes(block);
    }
    tally(context_.counters, &Counters::steps_resolved, block.count);
    return block.count > 0 && !context_.refused.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool has_skips() const { return has_skips_; }

  // The tuple of step `odd_` of the current stretch, as `locate` takes it.
  [[nodiscard]] int depth() const { return context_.problem.components.size(); }
  [[nodiscard]] bool is_flat() const { return context_.problem.flat_bounds; }
  [[nodiscard]] const AxisRule& rule(int c) const { return context_.problem.components[c].rule; }
  [[nodiscard]] const void* address(int c) const {
    return indices_[c].data + odd_ * indices_[c].stride;
  }
  [[nodiscard]] std::int64_t offset(int c) const {
    for (int axis = inner_; axis >= 0 && nest_.steps[axis].slides != kNoAxis; --axis) {
      if (nest_.steps[axis].slides == c) return coordinates_[axis] + (axis == inner_ ? odd_ : 0);
    }
    return 0;
  }

 private:
  // The next steps along the innermost axis that are among those wanted.
  [[nodiscard]] std::int64_t lanes_left() const {
    const std::int64_t lane = coordinates_[inner_];
    const std::int64_t end = std::min(nest_.steps[inner_].extent, steps_.lanes.end);
    return lane < steps_.lanes.begin ? 0 : std::min(end - lane, steps_.numbers.end - next_);
  }

  // False if the shortcut took no step.
  bool take_shortcut() {
    const std::int64_t length = lanes_left();
    if (length <= 0) return false;
    Stretch stretch = stretch_along(inner_, length);
    if (inner_ > 0 && length == nest_.steps[inner_].extent) {
      stretch.rounds = std::min(nest_.steps[inner_ - 1].extent - coordinates_[inner_ - 1],
                                (steps_.numbers.end - next_) / length);
    }
    const std::int64_t done = (*shortcut_)(stretch);
    tally(context_.counters, &Counters::steps_resolved, done);
    next_ += done;
    if (done > length) {
      move(inner_ - 1, done / length);
      move(inner_, done % length);
    } else {
      move(inner_, done);
    }
    return done > 0;
  }

  void take_along_lanes(Block& block) {
    const std::int64_t lane = coordinates_[inner_];
    const std::int64_t extent = nest_.steps[inner_].extent;
    std::int64_t length = (lane < steps_.lanes.begin ? steps_.lanes.begin : extent) - lane;
    if (const std::int64_t wanted = lanes_left(); wanted > 0) length = take(block, inner_, wanted);
    next_ += length;
    move(inner_, length);
  }

  // False where no whole round of the lanes begins.
  bool take_crosswise(Block& block) {
    const int outer = inner_ - 1;
    const std::int64_t lanes = nest_.steps[inner_].extent;
    const std::int64_t room = std::min(steps_.numbers.end - next_, kBlockSteps - block.count);
    const std::int64_t length =
        std::min(nest_.steps[outer].extent - coordinates_[outer], room / lanes);
    if (coordinates_[inner_] != 0 || length == 0) return false;
    for (; coordinates_[inner_] < lanes; ++coordinates_[inner_]) take(block, outer, length);
    coordinates_[inner_] = 0;
    next_ += length * lanes;
    move(outer, length);
    return true;
  }

  // The next `length` steps along axis `along`.
  Stretch stretch_along(int along, std::int64_t length) {
    const StepAxis& stretch = nest_.steps[along];
    Ramp dst_rows{nest_.first_dst_row, stretch.dst_row_stride};
    Ramp src_rows{nest_.first_src_row, stretch.src_row_stride};
    for (int c = 0; c < depth(); ++c) {
      indices_[c].data = bytes_of(context_.problem.components[c].index);
      indices_[c].stride = stretch.index_strides[c];
    }
    for (int axis = 0; axis <= inner_; ++axis) {
      const StepAxis& step = nest_.steps[axis];
      dst_rows.first += coordinates_[axis] * step.dst_row_stride;
      src_rows.first += coordinates_[axis] * step.src_row_stride;
      for (int c = 0; c < depth(); ++c)
        indices_[c].data += coordinates_[axis] * step.index_strides[c];
    }
    return {indices_, dst_rows, src_rows, length, 1};
  }

  // Takes some of the next `length` steps along axis `along`, and returns how many.
  std::int64_t take(Block& block, int along, std::int64_t length) {
    length = std::min(length, kBlockSteps - block.count);
    const Stretch stretch = stretch_along(along, length);
    std::int64_t* resolved = block.dst_rows + block.count;
    context_.kernels.write_ramp(block.src_rows + block.count, length, stretch.src_rows);
    if (context_.kernels.resolve(resolved, length, stretch.dst_rows, indices_, depth()))
      apply_policies(resolved, length, stretch.dst_rows);
    block.count += length;
    return length;
  }

  void apply_policies(std::int64_t* resolved, std::int64_t length, Ramp dst_rows) {
    has_skips_ = has_skips_ || drops_all_odd_;
    for (odd_ = 0; !drops_all_odd_ && odd_ < length; ++odd_) {
      if (resolved[odd_] >= 0) continue;
      // The ramp already counts the offset within the window.
      std::int64_t dst_row = dst_rows.first + odd_ * dst_rows.stride;
      const IndexOutcome outcome = locate(*this, [&](int c, std::int64_t coordinate) {
        dst_row += (coordinate - offset(c)) * nest_.dst_row_strides[c];
      });
      if (outcome == IndexOutcome::inside) resolved[odd_] = dst_row;
      has_skips_ = has_skips_ || outcome != IndexOutcome::inside;
      if (outcome == IndexOutcome::refused) context_.refused.store(true, std::memory_order_relaxed);
    }
  }

  void move(int axis, std::int64_t length) {
    coordinates_[axis] += length;
    for (; axis > 0 && coordinates_[axis] == nest_.steps[axis].extent; --axis) {
      coordinates_[axis] = 0;
      ++coordinates_[axis - 1];
    }
  }

  const RunContext& context_;
  const LoopNest& nest_;
  const int inner_;
  const Steps steps_;
  const bool crosswise_;
  const Shortcut* const shortcut_;
  std::int64_t next_;
  Dims coordinates_;
  // An *odd* index is one that does not simply fit. If all are dropped, none needs `locate`.
  bool drops_all_odd_;
  IndexSpan indices_[kMaxRank];
  std::int64_t odd_ = 0;
  bool has_skips_ = false;
};

// Indices with any locality fill whole blocks with wanted dst rows, which one look shows.
bool is_within(const RunContext& context, const Block& block, Range dst_rows) {
  const IndexSpan all{.data = reinterpret_cast<const std::byte*>(block.dst_rows),
                      .stride = sizeof(std::int64_t),
                      .dtype = DType::int64,
                      .wrap = 0,
                      .last = dst_rows.end - 1,
                      .dst_row_stride = 1,
                      .first = dst_rows.begin};
  return context.kernels.count_plain(all, block.count) == block.count;
}

void keep(const RunContext& context, Block& block, Range dst_rows) {
  block.count = context.kernels.keep(block.dst_rows, block.src_rows, block.count, dst_rows.begin,
                                     dst_rows.end);
}

// The leading steps that need no policy, or 0 where resolving them is the quicker way to tell.
std::int64_t count_plain(const RunContext& context, const Stretch& stretch) {
  const int depth = context.problem.components.size();
  std::int64_t plain = stretch.count * stretch.rounds;
  for (int c = 0; c < depth; ++c) {
    const IndexSpan& span = stretch.components[c];
    if (depth > 1 && span.stride == depth * size_of(span.dtype)) return 0;
    if (stretch.rounds > 1 &&
        round_axis(context.nest).index_strides[c] != stretch.count * span.stride)
      plain = stretch.count;
  }
  if (plain < kShortestStretch && stretch.rounds > 1) return 0;
  // Components that lie side by side should be read while they are in the cache.
  if (depth > 1) plain = std::min(plain, 2 * kBlockSteps);
  for (int c = 0; c < depth; ++c) plain = context.kernels.count_plain(stretch.components[c], plain);
  return plain;
}

}  // namespace

void omit_updates(const RunContext& context, Block& block) {
  const UpdateFilter filter = update_filter(context.problem, context.nest);
  std::int64_t kept = 0;
  for (std::int64_t i = 0, count = block.count; i < count; ++i) {
    const std::int64_t src_row = block.src_rows[i];
    block.dst_rows[kept] = block.dst_rows[i];
    block.src_rows[kept] = src_row;
    kept += filter.keeps(src_row) ? 1 : 0;
  }
  block.count = kept;
}

void resolve_steps(const RunContext& context, Steps steps, const ResolveCallbacks& callbacks) {
  Block block;
  for (Walker walker(context, steps, callbacks.shortcut); walker.next(block);) {
    if (walker.has_skips() && callbacks.receive_skipped != nullptr) {
      Block skipped = block;
      keep(context, skipped, kSkippedRows);
      std::fill_n(skipped.dst_rows, skipped.count, 0);
      (*callbacks.receive_skipped)(skipped);
    }
    if (walker.has_skips() || (callbacks.dst_rows != all_dst_rows(context) &&
                               !is_within(context, block, callbacks.dst_rows)))
      keep(context, block, callbacks.dst_rows);
    if (context.problem.omits_updates()) omit_updates(context, block);
    if (block.count > 0) callbacks.receive(block);
  }
}

std::int64_t parts_to_check(const RunContext& context, Range steps) {
  constexpr std::int64_t kLeastStepsPerPart = 1 << 16;
  return std::min<std::int64_t>(ceil_div(steps.size(), kLeastStepsPerPart),
                                4 * context.schedule.workers.count());
}

void check_indices(const RunContext& context) {
  const Range steps{0, context.nest.step_count()};
  const std::int64_t parts = parts_to_check(context, steps);
  const auto pass_plain = [&](const Stretch& stretch) { return count_plain(context, stretch); };
  const Shortcut shortcut = pass_plain;
  context.schedule.workers.run(parts, [&](int, std::int64_t part) {
    Block block;
    for (Walker walker(context, {steps.part(part, parts)}, &shortcut); walker.next(block);) {
    }
  });
}

}  // namespace strew::cpu
