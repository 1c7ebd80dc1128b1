#include "cpu/steps.hpp"

#include "core/layout.hpp"

namespace strew::cpu {
namespace {

constexpr std::int64_t kSkipped = -1;

// Walks the step axes in stretches of the innermost one, which the kernels resolve at once.
class Walker {
 public:
  Walker(const Run& run, Steps steps, const Shortcut* shortcut)
      : run_(run),
        shortcut_(shortcut),
        nest_(run.nest),
        inner_(nest_.steps.back()),
        steps_(steps),
        next_(steps.numbers.begin) {
    coordinates_ = Dims::filled(nest_.steps.size(), 0);
    std::int64_t rest = next_;
    for (int axis = nest_.steps.size() - 1; rest > 0 && axis >= 0; --axis) {
      coordinates_[axis] = rest % nest_.steps[axis].extent;
      rest /= nest_.steps[axis].extent;
    }
    for (int c = 0; c < depth(); ++c) {
      const AxisRule& axis = rule(c);
      const std::int64_t wrap = axis.negative == Negative::from_end ? axis.extent : 0;
      runs_[c] = {nullptr, inner_.index_strides[c],   axis.dtype,
                  wrap,    axis.extent - axis.window, nest_.key_strides[c]};
    }
  }

  // Fills `block` with the next steps; false if there are none, or an index has been refused.
  bool next(Block& block) {
    block.count = 0;
    has_skips_ = false;
    while (block.count < kBlockSteps && next_ < steps_.numbers.end) {
      const std::int64_t lane = coordinates_.back();
      const std::int64_t end = std::min(inner_.extent, steps_.lanes.end);
      std::int64_t length = (lane < steps_.lanes.begin ? steps_.lanes.begin : inner_.extent) - lane;
      if (lane >= steps_.lanes.begin && lane < end) {
        length = take(block, std::min(end - lane, steps_.numbers.end - next_));
      }
      move_on(length);
      if (shortcut_ != nullptr && block.count > 0) break;
    }
    run_.count(&Counters::steps_resolved, block.count);
    return block.count > 0 && !run_.refused.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool has_skips() const { return has_skips_; }

  // The tuple of step `odd_` of the current stretch, as `locate` takes it.
  [[nodiscard]] int depth() const { return run_.problem.components.size(); }
  [[nodiscard]] bool is_flat() const { return run_.problem.flat_bounds; }
  [[nodiscard]] const AxisRule& rule(int c) const { return run_.problem.components[c].rule; }
  [[nodiscard]] const void* address(int c) const { return runs_[c].data + odd_ * runs_[c].stride; }
  [[nodiscard]] std::int64_t offset(int c) const {
    for (int axis = nest_.steps.size() - 1; axis >= 0 && nest_.steps[axis].slides != kNoAxis;
         --axis) {
      if (nest_.steps[axis].slides == c)
        return coordinates_[axis] + (&nest_.steps[axis] == &inner_ ? odd_ : 0);
    }
    return 0;
  }

 private:
  // Takes some of the next `length` steps, and returns how many.
  std::int64_t take(Block& block, std::int64_t length) {
    Ramp keys{nest_.first_key, inner_.key_stride};
    Ramp positions{nest_.first_position, inner_.position_stride};
    for (int c = 0; c < depth(); ++c) runs_[c].data = bytes_of(run_.problem.components[c].index);
    for (int axis = 0; axis < nest_.steps.size(); ++axis) {
      const StepAxis& step = nest_.steps[axis];
      keys.first += coordinates_[axis] * step.key_stride;
      positions.first += coordinates_[axis] * step.position_stride;
      for (int c = 0; c < depth(); ++c) runs_[c].data += coordinates_[axis] * step.index_strides[c];
    }
    if (shortcut_ != nullptr) {
      const std::int64_t done = (*shortcut_)({runs_, keys, positions, length});
      run_.count(&Counters::steps_resolved, done);
      if (done > 0) return done;
    }
    length = std::min(length, kBlockSteps - block.count);
    std::int64_t* resolved = block.keys + block.count;
    run_.kernels.write_ramp(block.positions + block.count, length, positions);
    if (run_.kernels.resolve(resolved, length, keys, runs_, depth()))
      apply_policies(resolved, length, keys);
    block.count += length;
    return length;
  }

  void apply_policies(std::int64_t* resolved, std::int64_t length, Ramp keys) {
    for (odd_ = 0; odd_ < length; ++odd_) {
      if (resolved[odd_] >= 0) continue;
      // The ramp already counts the offset within the window.
      std::int64_t key = keys.first + odd_ * keys.step;
      const Fate fate = locate(*this, [&](int c, std::int64_t coordinate) {
        key += (coordinate - offset(c)) * nest_.key_strides[c];
      });
      resolved[odd_] = fate == Fate::inside ? key : kSkipped;
      has_skips_ = has_skips_ || fate != Fate::inside;
      if (fate == Fate::refused) run_.refused.store(true, std::memory_order_relaxed);
    }
  }

  void move_on(std::int64_t length) {
    next_ += length;
    coordinates_.back() += length;
    for (int axis = nest_.steps.size() - 1;
         axis > 0 && coordinates_[axis] == nest_.steps[axis].extent; --axis) {
      coordinates_[axis] = 0;
      ++coordinates_[axis - 1];
    }
  }

  const Run& run_;
  const Shortcut* shortcut_;
  const Nest& nest_;
  const StepAxis& inner_;
  const Steps steps_;
  std::int64_t next_;
  Dims coordinates_;
  IndexRun runs_[kMaxRank];
  std::int64_t odd_ = 0;
  bool has_skips_ = false;
};

void keep(const Run& run, Block& block, Range keys) {
  block.count = run.kernels.keep(block.keys, block.positions, block.count, keys.begin, keys.end);
}

}  // namespace

void resolve_steps(const Run& run, Steps steps, const Takers& takers) {
  Block block;
  for (Walker walker(run, steps, takers.shortcut); walker.next(block);) {
    if (walker.has_skips() && takers.receive_skipped != nullptr) {
      Block skipped = block;
      keep(run, skipped, {kSkipped, kSkipped + 1});
      std::fill_n(skipped.keys, skipped.count, 0);
      (*takers.receive_skipped)(skipped);
    }
    if (walker.has_skips() || takers.keys != all_keys(run)) keep(run, block, takers.keys);
    if (block.count > 0) takers.receive(block);
  }
}

void check_indices(const Run& run) {
  constexpr std::int64_t kLeastStepsPerPart = 1 << 16;
  const Range steps{0, run.nest.step_count()};
  const std::int64_t parts = std::min<std::int64_t>(ceil_div(steps.size(), kLeastStepsPerPart),
                                                    4 * run.schedule.workers.count());
  const auto pass_plain = [&run](const Stretch& stretch) {
    std::int64_t plain = stretch.count;
    // Components that lie side by side should be read while they are in the cache.
    if (run.problem.components.size() > 1) plain = std::min(plain, 2 * kBlockSteps);
    for (int c = 0; c < run.problem.components.size(); ++c) {
      plain = run.kernels.count_plain(stretch.components[c], plain);
    }
    return plain;
  };
  const Shortcut shortcut = pass_plain;
  run.schedule.workers.run(parts, [&](int, std::int64_t part) {
    Block block;
    for (Walker walker(run, {steps.part(part, parts)}, &shortcut); walker.next(block);) {
    }
  });
}

}  // namespace strew::cpu
