#pragma once

#include <cstdint>

#include "backends/cpu/range.hpp"
#include "backends/cpu/schedule/schedule.hpp"
#include "base/function_ref.hpp"

namespace strew::cpu {

/// Some steps whose indices have been read: step i pairs `dst_rows[i]` with `src_rows[i]`. Whoever
/// receives a block may change it.
struct Block {
  alignas(64) std::int64_t dst_rows[kBlockSteps];
  alignas(64) std::int64_t src_rows[kBlockSteps];
  std::int64_t count = 0;
};

using Receiver = FunctionRef<void(Block&)>;

/// Passes to `receive` those of its steps whose dst rows are in a range, and may be asked again.
/// Steps with equal dst rows come in order.
using BlockSource = FunctionRef<void(Range dst_rows, Receiver receive)>;

}  // namespace strew::cpu
