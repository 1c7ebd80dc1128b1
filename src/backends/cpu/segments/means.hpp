#pragma once

#include "backends/cpu/segments/batch.hpp"

namespace strew::cpu::segments {

/// Whether the one result is a plain mean of float32 rows, which takes no table if they come in
/// runs.
bool is_mean_of_rows(const Layout& layout, const Recipe& recipe);

/// Writes that result for a batch that has `groups`.
void write_means(const Batch& batch);

}  // namespace strew::cpu::segments
