#pragma once

#include "backends/cpu/pipeline/block.hpp"
#include "backends/cpu/pipeline/run_context.hpp"

namespace strew::cpu {

/// The steps with these row-major numbers whose coordinate on the innermost axis is in `lanes`.
struct Steps {
  Range numbers;
  Range lanes{0, INT64_MAX};
};

/// Consecutive steps along the innermost axis, with the dst rows that they would have if every
/// index were 0. If they are the whole axis, it comes round `rounds` times in all, a step further
/// along the next axis each time.
struct Stretch {
  const IndexSpan* components;
  Ramp dst_rows;
  Ramp src_rows;
  std::int64_t count;
  std::int64_t rounds;
};

/// Applies or passes over some leading steps of a stretch and its rounds, which then need no
/// resolving, and returns how many.
using Shortcut = FunctionRef<std::int64_t(const Stretch&)>;

/// The callbacks that get the steps once their indices are resolved.
struct ResolveCallbacks {
  /// Gets, in order, the steps that take part and whose dst rows are in `dst_rows`.
  Receiver receive;
  Range dst_rows;
  /// Gets the skipped steps, each with dst row 0.
  const Receiver* receive_skipped = nullptr;
  /// Is offered each stretch first, when every earlier step has been handed on.
  const Shortcut* shortcut = nullptr;
};

inline Range all_dst_rows(const RunContext& context) { return {0, context.nest.dst_rows.count}; }

/// The axis of a stretch's rounds. The nest must have two step axes or more.
inline const StepAxis& round_axis(const LoopNest& nest) {
  return nest.steps[nest.steps.size() - 2];
}

/// Whether the steps run along one axis, and each index that needs no policy is its own dst row.
inline bool indices_are_dst_rows(const LoopNest& nest) {
  return nest.steps.size() == 1 && nest.dst_row_strides.size() == 1 &&
         nest.dst_row_strides[0] == 1 && nest.steps[0].dst_row_stride == 0 &&
         nest.steps[0].slides == kNoAxis && nest.first_dst_row == 0;
}

/// Turns the steps' indices into dst rows, and passes them to the callbacks in blocks. On a refused
/// index it sets `context.refused` and stops before that block.
void resolve_steps(const RunContext& context, Steps steps, const ResolveCallbacks& callbacks);

/// Takes out of `block` the steps that `UpdateFilter` does not keep.
void omit_updates(const RunContext& context, Block& block);

/// The tasks into which a pass that only reads indices is cut.
std::int64_t parts_to_check(const RunContext& context, Range steps);

/// Sets `context.refused` if any index is refused.
void check_indices(const RunContext& context);

}  // namespace strew::cpu
