#pragma once

#include "spec/index_rules.hpp"

namespace strew::cpu {

/// Whether the rule leaves this index out. Asked of an extreme, it tells a kernel what it may do
/// with all indices on that side of the range.
inline bool is_dropped(Int128 index, const AxisRule& rule) {
  const IndexOutcome outcome = place({index, true}, 0, rule).outcome;
  return outcome == IndexOutcome::skipped || outcome == IndexOutcome::padding;
}

}  // namespace strew::cpu
