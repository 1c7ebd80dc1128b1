#pragma once

#include "backends/cpu/pipeline/source.hpp"
#include "backends/cpu/pipeline/window.hpp"

namespace strew::cpu {

/// The destinations that one thread owns for a while.
struct Share {
  int worker;
  Range keys;
  WindowPart window;
};

/// Combines positions into keys, where the reduction is stateless.
void apply_pairs(const Run& run, const WindowPart& window, const Pairs& pairs);

/// Scatters those of a source's steps that fall in `share`. The source holds every update that
/// those destinations get, unless the reduction is stateless.
void scatter_share(const Run& run, const Share& share, Source source);

/// The same for a reduction that is not stateless: through running values in the worker's tile.
void accumulate_share(const Run& run, const Share& share, Source source);

}  // namespace strew::cpu
