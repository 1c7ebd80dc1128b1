#pragma once

#include "cpu/run.hpp"
#include "cpu/source.hpp"

namespace strew::cpu {

/// The steps with these row-major numbers whose coordinate on the innermost axis is in `lanes`.
struct Steps {
  Range numbers;
  Range lanes{0, INT64_MAX};
};

inline Range all_keys(const Run& run) { return {0, run.nest.keys.count}; }

/// Reads the steps' indices and hands on, in order, those that a policy does not skip and whose
/// keys are in `keys`. On a refused index it sets `run.refused` and stops before that block.
void resolve_steps(const Run& run, Steps steps, Range keys, Receiver receive);

/// The same for every key, and `receive_skipped` gets the other steps, each with key 0.
void resolve_steps(const Run& run, Steps steps, Receiver receive, Receiver receive_skipped);

/// Sets `run.refused` if any index is refused.
void check_indices(const Run& run);

}  // namespace strew::cpu
