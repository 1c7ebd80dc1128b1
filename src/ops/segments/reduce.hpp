#pragma once

#include <span>

#include "ops/segments/groups.hpp"
#include "ops/segments/ids.hpp"

// `segment_reduce`: what its requests may hold, and whether they are scatters or statistics.

namespace strew::segments {

/// `Options::fill_value`, which must have the dtype of `fallback`, or else that.
Scalar fill_value(const Options& options, const Scalar& fallback);

// The hooks of `kReduce`.
void canonicalize_reduce(Request& request);
Scalar empty_segment(Request& request);
bool try_summarize(std::span<const Request> requests, Program& program);

/// Among segment ids, -1 usually marks padding, and must not join the last segment.
inline constexpr Operator kReduce{.name = "segment_reduce",
                                  .native = true,
                                  .negative = Negative::out_of_range,
                                  .target_name = "the table of segments",
                                  .indices_name = "ids",
                                  .canonicalize = canonicalize_reduce,
                                  .converts_data = true,
                                  .takes_first = true,
                                  .segment_axes = axes_of_ids,
                                  .count = count_ids,
                                  .start = empty_segment,
                                  .try_expand = try_summarize};

inline constexpr GroupOperators kGroups(kReduce);

/// Checks requests of `kReduce` that differ at most in `out`, `op` and `fill_value`, and appends
/// their stages.
void summarize_requests(std::span<const Request> requests, Program& program);

}  // namespace strew::segments
