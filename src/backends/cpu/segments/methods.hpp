#pragma once

#include "backends/cpu/segments/context.hpp"
#include "backends/cpu/segments/schedule.hpp"

namespace strew::cpu::segments {

std::size_t scratch_bytes(const Context& context, const Schedule& schedule);

/// Writes every output, or else sets `context.refused` and writes nothing.
void run_method(const Context& context, const Schedule& schedule, std::byte* scratch);

}  // namespace strew::cpu::segments
