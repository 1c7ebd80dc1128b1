#pragma once

#include <cstdint>
#include <span>

#include "strew/request.hpp"

namespace strew::segments {

/// The segment functions' entries in the operator table.
std::span<const Operator> definitions();

/// `Operator::segment_axes` for ids whose shape the data begins with.
SegmentAxes leading_axes(const Request& request);

/// Throws `Error` unless the shape of `data` begins with that of `ids`.
void check_ids_lead_data(const View& ids, const View& data, std::string_view ids_name);

/// `Operator::count`: a plan's size, the largest id plus 1, or 0 if none is 0 or more.
std::int64_t count_ids(const Request& request);

}  // namespace strew::segments
