#include "runtime/shapes.hpp"

#include <algorithm>
#include <optional>

#include "base/layout.hpp"
#include "lowering/lower.hpp"
#include "runtime/guess_size.hpp"
#include "spec/planned_index.hpp"
#include "strew/call.hpp"

namespace strew {
namespace {

using Size = SegmentAxes::Size;

bool makes_table(const Request& request) {
  const Operator& op_def = *request.row;
  return op_def.segment_axes != nullptr &&
         (op_def.direction == Direction::scatter ? request.omits_x : !request.initial);
}

// Nothing if the values of the index would have to be read.
std::optional<std::int64_t> known_size(const Request& request, const SegmentAxes& axes) {
  const View& ids = ids_of(request);
  const bool is_planned = ids.plan != nullptr && ids.plan->size.size() == 1;
  switch (axes.size) {
    case Size::given:
      if (request.size >= 0) return request.size;
      fail_value(request.row->size_name, " is ", request.size.value_or(0),
                 ", but cannot be negative");
    case Size::out:
      return request.out.shape[axes.first];
    case Size::offsets:
      return std::max<std::int64_t>(ids.shape.back() - 1, 0);
    case Size::data:
      return is_planned ? ids.plan->size[0] : data_of(request).shape[axes.first];
    case Size::zero:
      return is_planned ? ids.plan->size[0] : 0;
    case Size::counted:
      break;
  }
  if (is_planned || ids.shape.contains(0)) return request.row->count(request);
  return std::nullopt;
}

}  // namespace

const View& ids_of(const Request& request) {
  if (request.row->form != Form::key) return request.indices;
  if (request.key.size() != 1 || request.key[0].kind != KeyPart::Kind::index) {
    fail_type("the ids must be one array of integers");
  }
  return request.key[0].index;
}

SegmentAxes segments_of(const Request& request) {
  const Operator& op_def = *request.row;
  check_view(data_of(request), op_def.data_name);
  check_view(ids_of(request), "the index");
  SegmentAxes axes = op_def.segment_axes(request);
  if (axes.size == Size::offsets) return axes;
  const bool out_is_table = !op_def.keeps_shape && !op_def.stacks_ops;
  if (out_is_table && request.out.rank() > axes.first) axes.size = Size::out;
  if (request.size) axes.size = Size::given;
  return axes;
}

bool find_size(Request& request, bool may_guess) {
  if (request.size || !makes_table(request)) return false;
  request.size = known_size(request, segments_of(request));
  if (request.size) return false;
  const std::optional<std::int64_t> guess =
      may_guess ? guess_size(request, data_of(request)) : std::nullopt;
  request.size = guess ? *guess : request.row->count(request);
  return guess.has_value();
}

Dims table_shape(const Request& request) {
  const SegmentAxes axes = segments_of(request);
  const std::optional<std::int64_t> size = known_size(request, axes);
  if (!size) fail_value("a call cannot be prepared without the number of segments; give it");
  Dims shape = data_of(request).shape;
  for (int axis = axes.first; axis < axes.last; ++axis) shape.erase(axes.first);
  shape.insert(axes.first, *size);
  element_count(shape);
  return shape;
}

Dims infer_shape(const Request& request) {
  const Operator& op_def = *request.row;
  if (request.initial) return request.initial->shape;
  if (op_def.keeps_shape) return request.x.shape;
  if (op_def.stacks_ops) {
    Dims shape = table_shape(request);
    shape.insert(0, std::ranges::count(request.mode, ',') + 1);
    element_count(shape);
    return shape;
  }
  if (makes_table(request)) return table_shape(request);
  if (op_def.result_shape != nullptr) return op_def.result_shape(request);
  if (request.omits_x) fail_value("x is omitted, so nothing gives the shape of the result");
  if (op_def.expand != nullptr) {
    return op_def.direction == Direction::scatter ? request.x.shape : request.indices.shape;
  }
  Request validated = request;
  lowering::validate_and_default(validated);
  return op_def.direction == Direction::scatter ? request.x.shape
                                                : lowering::gathered_shape(validated);
}

MutableView nowhere(DType dtype, const Dims& shape, Device device) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<void*>(std::uintptr_t{1} << 60U), dtype, shape,
          row_major_strides(shape, dtype), device};
}

void run_once(Request request) {
  named(operator_of(request).name, [&] { find_size(request); });
  Call(request).run();
}

}  // namespace strew
