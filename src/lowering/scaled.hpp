#pragma once

#include "spec/problem.hpp"
#include "strew/request.hpp"

// The scale of a quantised cache.

namespace strew::lowering {

inline bool is_scaled(const Request& request) {
  return request.row->takes_scale && request.cache_scale;
}

/// Throws `Error` unless `x` holds codes, and `values`, the updates or the result, real floats.
void check_scaled_types(const View& x, DType values, std::string_view name);

/// The request's scale and zero point, broadcast to the `shape` of the values.
Scaling scaling_of(const Request& request, const Dims& shape);

}  // namespace strew::lowering
