#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "spec/reduction.hpp"
#include "strew/view.hpp"

// The states of a reduction, for a caller that carries them from one block of updates to the next.
// All memory is on the host. A table of states is dense and row-major, and the views are matrices.
//
// A *total* is the state of a sum that never rounds: an exact one of floats, or that of a mean of
// integers. Totals may be merged in any order.

namespace strew::segments {

/// The size of the state of one element.
std::size_t state_bytes(const Reduction& reduction);

/// Makes `totals` the sums of the rows of `updates`, each of which goes to the row that `slots`
/// names, or nowhere if that is negative.
void sum_into_totals(const Reduction& reduction, std::span<std::byte> totals,
                     std::span<const std::int64_t> slots, const View& updates);

void merge_totals(const Reduction& reduction, std::span<std::byte> totals,
                  std::span<const std::byte> others);

/// Stores the result in each element of `x` whose int64 entry in `counts` is not 0. An old value
/// that takes part is in a running value already, but is not in a total.
void finish_states(const Reduction& reduction, const MutableView& x,
                   std::span<const std::byte> states, const View& counts);

}  // namespace strew::segments
