#pragma once

#include "backends/cpu/pipeline/block.hpp"
#include "backends/cpu/pipeline/window.hpp"

namespace strew::cpu {

/// The destinations that one thread owns for a while.
struct WorkerRange {
  int worker;
  Range dst_rows;
  WindowPart window;
};

/// Combines src rows into dst rows, where the reduction is stateless.
void apply_block(const RunContext& context, const WindowPart& window, const Pairs& pairs);

/// Scatters those of a source's steps that fall in `owned`. The source holds every update that
/// those destinations get, unless the reduction is stateless.
void scatter_range(const RunContext& context, const WorkerRange& owned, BlockSource source);

/// The same for a reduction that is not stateless: through running values in the worker's tile.
void accumulate_range(const RunContext& context, const WorkerRange& owned, BlockSource source);

}  // namespace strew::cpu
