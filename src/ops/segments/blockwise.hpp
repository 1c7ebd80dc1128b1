#pragma once

#include <cstdint>

#include "ops/segments/groups.hpp"

// The statistics that sum *terms*, cut open for data that comes a block at a time. The caller finds
// each segment's mean or maximum over all blocks, has each block's terms written, sums them in
// order, and has the result written. Each function appends the stages that define the whole call,
// and stands beside it, in `statistics.cpp` or `segments.cpp`.

namespace strew::segments {

/// Both outputs are float64, and 0 for a NaN that `groups.options` skips.
void variance_terms(const MutableView& deviations, const MutableView& squares, const View& values,
                    const View& means, const Groups& groups);

/// `op` is `var` or `std`. The sums of the two kinds of term are overwritten.
void finish_variance(Program& program, const MutableView& out, Op op, const MutableView& drifts,
                     const MutableView& squares, const View& counts, std::int64_t ddof);

/// `powers` is float64, and 0 for a NaN that `groups.options` skips.
void log_sum_exp_terms(const MutableView& powers, const View& values, const View& maxima,
                       const Groups& groups);

/// `sums` is overwritten.
void finish_log_sum_exp(Program& program, const MutableView& out, const MutableView& sums,
                        const View& maxima);

/// Those of `segment_softmax`, or with `log` of `segment_log_softmax`. Its parts are in
/// `groups.hpp`.
SoftmaxRules softmax_rules(const View& data, bool log, const Options& options);

}  // namespace strew::segments
