#pragma once

#include "backends/cpu/segments/buffers.hpp"

namespace strew::cpu::segments {

/// Writes some steps of the one output, a softmax or its logarithm. Their ids have been checked.
void normalize(const Context& context, const Buffers& buffers, const Window& window, Range steps);

}  // namespace strew::cpu::segments
