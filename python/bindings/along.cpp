#include "along.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "strew/request.hpp"

namespace strew::python {
namespace {

// The original call after its `adapt`, on stand-ins of a type that it takes.
Request settle_origin(const AlongRow& row, const Request& request) {
  static constexpr double kUnread = 0;
  Request origin = request;
  origin.row = row.origin;
  origin.op = row.origin_op;
  origin.out = {};
  origin.x.dtype =
      row.origin->element_types.contains(DType::float32) ? DType::float32 : DType::float64;
  origin.updates = broadcast_to(View(&kUnread, origin.x.dtype, {}), row.origin_updates, "updates");
  origin.updates.device = request.x.device;
  origin.options.fill_value.reset();
  origin.options.accumulator = Accumulator::unset;
  // Defaults have been filled in, and would pass for a caller's choice that a mode may not
  // overrule.
  if (origin.options.negative == row.negative) origin.options.negative = Negative::unset;
  if (origin.options.bounds == row.bounds) origin.options.bounds = Bounds::unset;
  lowering::settle(origin);
  return origin;
}

// In two forms a scatter's updates define its window, which a gather must be told.
void size_window(Request& gather, const Dims& updates, Form form) {
  if (form == Form::cache) {
    gather.slice_sizes = {updates[normalize_axis(gather.axis, updates.size(), "the cache")]};
    if (gather.indices.rank() == 0) {
      gather.indices = broadcast_to(gather.indices, {updates[0]}, "starts");
    }
  } else if (form == Form::windows) {
    const ScatterDims& dims = gather.dims;
    gather.slice_sizes.clear();
    for (int axis = 0, spanned = 0; axis < gather.x.rank(); ++axis) {
      const bool is_left_out =
          dims.inserted_window_dims.contains(axis) || dims.input_batching_dims.contains(axis);
      gather.slice_sizes.push_back(is_left_out ? std::min<std::int64_t>(gather.x.shape[axis], 1)
                                               : updates[dims.update_window_dims[spanned++]]);
    }
  }
}

void follow_origin(Request& request) {
  const auto& row = static_cast<const AlongRow&>(*request.row);
  const Request origin = settle_origin(row, request);
  const bool gathers = row.direction == Direction::gather;
  // PyTorch reads a 0-d tensor as one of length 1, and a 0-d index into a vector as a slice's.
  if (request.x.rank() < origin.x.rank()) {
    request.x = expand_dims(request.x, 0);
    if (!gathers) request.out.shape = request.out.strides = {1};
  }
  if (origin.row->form != row.form) request.row = &find_operator(gathers ? "gather" : "scatter");

  request.indices = origin.indices;
  request.axis = origin.axis;
  request.batch_dims = origin.batch_dims;
  request.dims = origin.dims;
  request.slice_sizes = origin.slice_sizes;
  request.options.negative = origin.options.negative;
  request.options.bounds = origin.options.bounds;
  request.quirks = {.flat_bounds = origin.quirks.flat_bounds,
                    .refuse_negative = origin.quirks.refuse_negative,
                    .column_major_order = origin.quirks.column_major_order,
                    .unsorted_dims = origin.quirks.unsorted_dims};
  if (gathers && row.origin->direction == Direction::scatter) {
    size_window(request, origin.updates.shape, row.form);
  }
}

}  // namespace

AlongRow::AlongRow(const Operator& original, Op original_op, const Dims& original_updates,
                   Direction own_direction)
    : Operator(original),
      origin(&original),
      origin_op(original_op),
      origin_updates(original_updates) {
  direction = own_direction;
  op = Op::unset;
  accumulator = Accumulator::automatic;
  nan = Nan::propagate;
  element_types = kAllTypes;
  adapt = follow_origin;
}

}  // namespace strew::python
