#pragma once

#include "backends/cpu/pipeline/window.hpp"

namespace strew::cpu {

/// Copies the updates at `pairs.from` to running values.
void start_from_updates(const RunContext& context, const Pairs& pairs, const Rows& to,
                        const Rows& values, std::int64_t width);

/// Combines the updates at `pairs.from` into `to`, the target or running values.
void apply_updates(const RunContext& context, const Pairs& pairs, const Rows& to,
                   const Rows& values, std::int64_t width);

/// Sets `context.refused` if the row index of the updates has an entry that is refused.
void check_row_index(const RunContext& context);

}  // namespace strew::cpu
