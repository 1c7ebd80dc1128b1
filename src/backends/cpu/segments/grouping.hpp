#pragma once

#include "backends/cpu/segments/context.hpp"
#include "backends/cpu/threads/workers.hpp"

// Three ways to the `Groups` of the steps. `offsets` has one entry more than there are segments.

namespace strew::cpu::segments {

/// From `Problem::offsets`. Throws `Error` if they fall, or lie outside the steps.
void copy_offsets(const Context& context, const View& given, std::int64_t* offsets);

/// From ids that ascend, and all name a segment. False if they do not.
bool find_runs(const Context& context, const Workers& workers, std::int64_t* offsets);

/// From any ids, by a stable counting sort. `cursors` has one entry for each segment and each of
/// `chunks` stretches of the steps. Sets `context.refused` if an id is refused.
void sort_steps(const Context& context, const Workers& workers, std::int64_t chunks,
                std::uint32_t* cursors, std::int64_t* offsets, std::uint32_t* order);

}  // namespace strew::cpu::segments
