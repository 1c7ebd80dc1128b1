#pragma once

#include "backends/cpu/segments/batch.hpp"

namespace strew::cpu::segments {

/// Folds the terms of the batch's steps into each of `tables`. Without groups, these are the ones
/// among `steps` that land in the batch. Sets `context.refused` if an id is refused.
void fold_steps(const Batch& batch, const TableList& tables, Range steps);

}  // namespace strew::cpu::segments
