#pragma once

#include "backends/cpu/pipeline/steps.hpp"
#include "backends/cpu/pipeline/window.hpp"

namespace strew::cpu {

/// The `Shortcut` under `Schedule::streams`: runs leading steps straight from their indices, on one
/// window row, and returns how many.
std::int64_t stream_stretch(const RunContext& context, const WindowPart& window,
                            const Stretch& stretch);

}  // namespace strew::cpu
