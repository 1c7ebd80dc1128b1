#pragma once

#include "base/fail.hpp"
#include "strew/request.hpp"

// The number of segments and the shape of the result, for every operator.

namespace strew {

inline const Operator& operator_of(const Request& request) {
  if (request.row == nullptr) fail_value("the request names no operator");
  return *request.row;
}

/// What an operator reads its values from: a scatter's updates, and otherwise `x`.
inline const View& data_of(const Request& request) {
  return request.row->direction == Direction::scatter ? request.updates : request.x;
}

/// The index of an operator with segments, which in the key form is the whole key.
const View& ids_of(const Request& request);

/// The operator's `segment_axes`, except that `request.size` or `out` gives the size if present.
SegmentAxes segments_of(const Request& request);

/// Sets `request.size` if the operator needs one that only the values of the index can give. On a
/// GPU that waits for the stream. Returns whether the size came from `guess_size`.
bool find_size(Request& request, bool may_guess = false);

/// The shape of the data with one entry for each segment. Reads no data.
Dims table_shape(const Request& request);

/// The shape of the result. Reads no data.
Dims infer_shape(const Request& request);

/// A tensor at an address that no real one has, for a program that will not touch it.
MutableView nowhere(DType dtype, const Dims& shape, Device device = {});

/// `find_size`, and then the call.
void run_once(Request request);

}  // namespace strew
