#pragma once

#include "backends/cpu/pipeline/block.hpp"
#include "backends/cpu/pipeline/run_context.hpp"

namespace strew::cpu {

/// The steps with these row-major numbers whose coordinate on the innermost axis is in `lanes`.
struct Steps {
  Range numbers;
  Range lanes{0, INT64_MAX};
};

/// Consecutive steps along the innermost axis, as they would be with every index zero.
struct Stretch {
  const IndexSpan* components;
  Ramp keys;
  Ramp positions;
  std::int64_t count;
};

/// Deals with some leading steps of a stretch in place of resolving them, and returns how many.
using Shortcut = FunctionRef<std::int64_t(const Stretch&)>;

/// The callbacks that get the steps once their indices are resolved.
struct ResolveCallbacks {
  /// Gets, in order, the steps that take part and whose keys are in `keys`.
  Receiver receive;
  Range keys;
  /// Gets the skipped steps, each with key 0.
  const Receiver* receive_skipped = nullptr;
  /// Is offered each stretch first, when every earlier step has been handed on.
  const Shortcut* shortcut = nullptr;
};

inline Range all_keys(const RunContext& context) { return {0, context.nest.keys.count}; }

/// Whether the steps run along one axis, and each index that needs no policy is its own key.
inline bool indices_are_keys(const LoopNest& nest) {
  return nest.steps.size() == 1 && nest.key_strides.size() == 1 && nest.key_strides[0] == 1 &&
         nest.steps[0].key_stride == 0 && nest.steps[0].slides == kNoAxis && nest.first_key == 0;
}

/// Reads the steps' indices and hands them on. On a refused index it sets `context.refused` and
/// stops before that block.
void resolve_steps(const RunContext& context, Steps steps, const ResolveCallbacks& callbacks);

/// Takes out of `block` the steps that `UpdateFilter` does not keep.
void omit_updates(const RunContext& context, Block& block);

/// The tasks into which a pass that only reads indices is cut.
std::int64_t parts_to_check(const RunContext& context, Range steps);

/// Sets `context.refused` if any index is refused.
void check_indices(const RunContext& context);

}  // namespace strew::cpu
