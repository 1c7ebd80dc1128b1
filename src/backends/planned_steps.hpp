#pragma once

#include <cstdint>
#include <optional>

#include "lowering/loop_nest.hpp"

namespace strew {

/// The dst rows from one flat destination of the index tuples to the next, if that is constant.
std::optional<std::int64_t> flat_dst_row_stride(const Problem& problem, const LoopNest& nest);

/// Whether the problem has a plan with a grouping, its steps are the plan's in the plan's order,
/// and its destinations are evenly spaced dst rows.
bool follows_plan(const Problem& problem, const LoopNest& nest);

/// If `view` is a plan's, keeps its memory until the work now queued on `stream` is done.
void note_plan_use(const View& view, void* stream);

}  // namespace strew
