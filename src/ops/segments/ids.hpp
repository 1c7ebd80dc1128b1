#pragma once

#include <cstdint>
#include <string_view>

#include "strew/request.hpp"

// Which axes of the data the ids span, and how many segments they name.

namespace strew::segments {

/// `Operator::segment_axes` for ids whose shape the data begins with.
SegmentAxes leading_axes(const Request& request);

/// The same from the request's axis on.
SegmentAxes axes_of_ids(const Request& request);

/// Throws `Error` unless the shape of `data`, from `axis` on, begins with that of `ids`.
void check_ids_lead_data(const View& ids, const View& data, std::string_view ids_name,
                         int axis = 0);

/// The same for a request. Returns its axis, counted from the front.
int check_ids_fit_data(const Request& request);

/// `Operator::count`: a plan's size, the largest id plus 1, or 0 if none is 0 or more.
std::int64_t count_ids(const Request& request);

}  // namespace strew::segments
