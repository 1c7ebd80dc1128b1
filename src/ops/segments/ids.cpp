#include "ops/segments/ids.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "runtime/shapes.hpp"
#include "spec/planned_index.hpp"

namespace strew::segments {

SegmentAxes leading_axes(const Request& request) {
  return {0, std::min(request.indices.rank(), data_of(request).rank())};
}

SegmentAxes axes_of_ids(const Request& request) {
  const int rank = data_of(request).rank();
  const int spanned = request.indices.rank();
  const int other = request.options.segment_axis;
  if (request.axis != 0 && other != 0 && request.axis != other) {
    fail_value("axis is ", request.axis, ", but the options' segment_axis is ", other);
  }
  const int given = request.axis != 0 ? request.axis : other;
  // A single id spans no axis, so it may also stand after the last.
  const bool needs_no_axis = given == 0 || (given == rank && spanned == 0);
  const int axis = needs_no_axis ? given : normalize_axis(given, rank, "data");
  return {axis, std::min(axis + spanned, rank)};
}

void check_ids_lead_data(const View& ids, const View& data, std::string_view ids_name, int axis) {
  const bool has_room = axis + ids.rank() <= data.rank();
  if (has_room && std::equal(ids.shape.begin(), ids.shape.end(), data.shape.begin() + axis)) return;
  if (has_room && ids.plan != nullptr && ids.plan->is_from_offsets && ids.rank() == 1) {
    fail_value("the offsets end at ", ids.shape[0], ", but data has ", data.shape[axis],
               axis == 0 ? " rows" : concat(" entries on axis ", axis));
  }
  fail_value("data has shape ", data.shape, ", but ",
             axis == 0 ? "" : concat("from axis ", axis, " on "), "must begin with the shape of ",
             ids_name, ", ", ids.shape);
}

int check_ids_fit_data(const Request& request) {
  const int axis = axes_of_ids(request).first;
  check_ids_lead_data(request.indices, data_of(request), "ids", axis);
  return axis;
}

std::int64_t count_ids(const Request& request) {
  const View& ids = ids_of(request);
  check_view(ids, "ids");
  if (!kIntegers.contains(ids.dtype)) {
    fail_type("ids have dtype ", ids.dtype, ", but must be integers");
  }
  if (ids.plan != nullptr && ids.plan->size.size() == 1) return ids.plan->size[0];
  if (ids.shape.contains(0)) return 0;
  const auto id = backend_for({ids}, request.options).largest_id(ids, request.options);
  if (!id) return 0;
  if (std::cmp_greater_equal(*id, std::numeric_limits<std::int64_t>::max())) {
    fail_value("the largest id is ", *id,
               ", and no result can have that many segments; give their number");
  }
  return static_cast<std::int64_t>(*id) + 1;
}

}  // namespace strew::segments
