#include "ops/backward_op.hpp"

#include <algorithm>

#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "strew/request.hpp"

namespace strew::ops {
namespace {

const BackwardOp& backward_op(const Request& request) {
  return static_cast<const BackwardOp&>(*request.row);
}

// The forward call, on stand-ins of a type that it takes.
Request forward_request(const Request& request) {
  static constexpr double kUnread = 0;
  const BackwardOp& op_def = backward_op(request);
  Request forward = request;
  forward.row = op_def.forward;
  forward.op = op_def.forward_op;
  forward.out = {};
  forward.x.dtype =
      op_def.forward->element_types.contains(DType::float32) ? DType::float32 : DType::float64;
  forward.updates =
      broadcast_to(View(&kUnread, forward.x.dtype, {}), op_def.forward_updates, "updates");
  forward.updates.device = request.x.device;
  forward.options.fill_value.reset();
  forward.options.accumulator = Accumulator::unset;
  // Unset the defaults, or they would count as a caller's choice, which a mode may not overrule.
  if (forward.options.negative == op_def.negative) forward.options.negative = Negative::unset;
  if (forward.options.bounds == op_def.bounds) forward.options.bounds = Bounds::unset;
  return forward;
}

std::int64_t forward_extent(const Request& request) {
  return backward_op(request).forward->offsets_extent(forward_request(request));
}

// In the cache and windows forms a scatter's updates size the window; a gather needs `slice_sizes`.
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

void follow_forward(Request& request) {
  const BackwardOp& op_def = backward_op(request);
  Request forward = forward_request(request);
  lowering::validate_and_default(forward);
  const bool gathers = op_def.direction == Direction::gather;
  // PyTorch reads a 0-d tensor as of length 1, and a 0-d index into a vector in the slices form.
  if (request.x.rank() < forward.x.rank()) {
    request.x = expand_dims(request.x, 0);
    if (!gathers) request.out.shape = request.out.strides = {1};
  }
  if (forward.row->form != op_def.form)
    request.row = &find_operator(gathers ? "gather" : "scatter");

  request.indices = forward.indices;
  request.axis = forward.axis;
  request.batch_dims = forward.batch_dims;
  request.dims = forward.dims;
  request.slice_sizes = forward.slice_sizes;
  request.options.negative = forward.options.negative;
  request.options.bounds = forward.options.bounds;
  request.quirks = {.flat_bounds = forward.quirks.flat_bounds,
                    .refuse_negative = forward.quirks.refuse_negative,
                    .column_major_order = forward.quirks.column_major_order,
                    .unsorted_dims = forward.quirks.unsorted_dims};
  if (gathers && op_def.forward->direction == Direction::scatter) {
    size_window(request, forward.updates.shape, op_def.form);
  }
}

}  // namespace

BackwardOp::BackwardOp(const Operator& forward_operator, Op op_given, const Dims& updates_given,
                       Direction own_direction)
    : Operator(forward_operator),
      forward(&forward_operator),
      forward_op(op_given),
      forward_updates(updates_given) {
  direction = own_direction;
  op = Op::unset;
  accumulator = Accumulator::automatic;
  nan = Nan::propagate;
  element_types = kAllTypes;
  canonicalize = follow_forward;
  takes_initial = false;
  segment_axes = nullptr;
  expand = nullptr;
  try_expand = nullptr;
  if (offsets_extent != nullptr) offsets_extent = forward_extent;
}

}  // namespace strew::ops
