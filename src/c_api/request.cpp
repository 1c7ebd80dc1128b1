#include "c_api/request.hpp"

#include "base/fail.hpp"
#include "c_api/plan.hpp"
#include "c_api/structs.hpp"
#include "ops/segments/result_types.hpp"

namespace strew::c_api {
namespace {

Axes to_axes(const strew_list& list, std::string_view name) {
  Axes axes;
  for (const std::int64_t axis : to_dims(list, name)) axes.push_back(to_int(axis, name));
  return axes;
}

ScatterDims to_window_dims(const strew_scatter_dims* dims) {
  const strew_scatter_dims given = read_struct(dims, "scatter_dims");
  return {to_axes(given.update_window_dims, "update_window_dims"),
          to_axes(given.inserted_window_dims, "inserted_window_dims"),
          to_axes(given.scatter_dims_to_operand_dims, "scatter_dims_to_operand_dims"),
          to_int(given.index_vector_dim, "index_vector_dim"),
          to_axes(given.input_batching_dims, "input_batching_dims"),
          to_axes(given.scatter_indices_batching_dims, "scatter_indices_batching_dims")};
}

ScatterDims to_window_dims(const strew_gather_dims* dims) {
  const strew_gather_dims given = read_struct(dims, "gather_dims");
  return GatherDims{to_axes(given.offset_dims, "offset_dims"),
                    to_axes(given.collapsed_slice_dims, "collapsed_slice_dims"),
                    to_axes(given.start_index_map, "start_index_map"),
                    to_int(given.index_vector_dim, "index_vector_dim"),
                    to_axes(given.operand_batching_dims, "operand_batching_dims"),
                    to_axes(given.start_indices_batching_dims, "start_indices_batching_dims")}
      .mirrored();
}

template <class ToIndex>
KeyPart to_key_part(const strew_key_part& part, const ToIndex& read_index) {
  switch (part.kind) {
    case STREW_KEY_INDEX:
      return KeyPart::take(read_index(part.index));
    case STREW_KEY_SLICE:
      return KeyPart::slice(unless_none(part.start), unless_none(part.stop),
                            unless_none(part.step).value_or(1));
    case STREW_KEY_NEW_AXIS:
      return {.kind = KeyPart::Kind::new_axis};
    case STREW_KEY_ELLIPSIS:
      return {.kind = KeyPart::Kind::ellipsis};
    case STREW_KEY_TRUE:
    case STREW_KEY_FALSE:
      return {.kind = KeyPart::Kind::flag, .flag = part.kind == STREW_KEY_TRUE};
    default:
      fail_value("a part of the key has the unknown kind ", part.kind);
  }
}

template <class ToIndex>
std::vector<KeyPart> to_key(const strew_key_part* parts, int size, const ToIndex& read_index) {
  if (size < 0) fail_value("key_size is ", size, ", below zero");
  if (size > 0) required(parts, "key");
  std::vector<KeyPart> key;
  key.reserve(size);
  for (int i = 0; i < size; ++i) key.push_back(to_key_part(parts[i], read_index));
  return key;
}

}  // namespace

OwnedRequest::OwnedRequest(const strew_request* request, Addresses addresses) {
  const strew_request given = read_struct(request, "request");
  request_.row = &find_operator(&required(given.name, "request.name"));
  named(request_.row->name, [&] { convert(given, addresses); });
}

View OwnedRequest::hold_index(const strew_tensor* index, std::string_view name,
                              Addresses addresses) {
  if (const Plan* plan = plan_in(index, name)) return plans_.emplace_back(*plan).index();
  return to_view(index, name, addresses);
}

void OwnedRequest::convert_tensors(const strew_request& given, Addresses addresses) {
  const Operator& op_def = *request_.row;
  const bool scatters = op_def.direction == Direction::scatter;
  request_.omits_x = op_def.gathers_updates || (op_def.start != nullptr && given.x == nullptr);
  // strew's own segment functions have named calls, whose errors use these words.
  const bool has_segments = op_def.segment_axes != nullptr && (request_.omits_x || !scatters);
  const auto name = [&](std::string_view own, std::string_view field) {
    return (has_segments && op_def.native) || op_def.gathers_updates ? own : field;
  };

  if (!request_.omits_x) request_.x = to_view(given.x, name(op_def.data_name, "x"), addresses);
  if (scatters) {
    request_.updates = to_view(op_def.gathers_updates ? given.x : given.updates,
                               name(op_def.data_name, "updates"), addresses);
  } else if (op_def.takes_initial && given.updates != nullptr) {
    request_.initial = to_view(given.updates, "updates", addresses);
  }
  if (addresses == Addresses::needed) {
    request_.out = to_view(given.out, "out");
    if (given.positions != nullptr) request_.positions = to_view(given.positions, "positions");
  }
  if (op_def.gathers_updates) {
    request_.source_index = hold_index(given.source_index, op_def.sources_name, addresses);
    if (given.weights != nullptr) request_.weights = to_view(given.weights, "weights", addresses);
  }

  if (op_def.takes_scale && given.scale != nullptr)
    request_.cache_scale = to_view(given.scale, "scale", addresses);
  if (!op_def.zero_point_name.empty() && given.zero_point != nullptr)
    request_.zero_point = to_view(given.zero_point, "zero_point", addresses);

  if (has_segments && op_def.count != nullptr && given.size == nullptr) {
    addresses = Addresses::needed;
  }
  if (op_def.form == Form::key) {
    request_.key = key_ = to_key(given.key, given.key_size, [&](const strew_tensor* index) {
      return hold_index(index, "an index of the key", addresses);
    });
  } else {
    request_.indices = hold_index(given.indices, name(op_def.indices_name, "indices"), addresses);
  }
}

void OwnedRequest::convert(const strew_request& given, Addresses addresses) {
  convert_tensors(given, addresses);
  const Form form = request_.row->form;
  const bool scatters = request_.row->direction == Direction::scatter;
  if (scatters) {
    request_.op = to_op(given.op);
  } else {
    request_.slice_sizes = to_dims(given.slice_sizes, "slice_sizes");
  }
  if (form == Form::windows) {
    request_.dims =
        scatters ? to_window_dims(given.scatter_dims) : to_window_dims(given.gather_dims);
  }
  request_.axis = given.axis;
  request_.batch_dims = given.batch_dims;
  if (given.mode != nullptr) request_.mode = given.mode;
  if (given.size != nullptr) request_.size = *given.size;
  if (given.eps != nullptr) request_.eps = *given.eps;
  request_.bucket_size = given.bucket_size;
  const bool is_converted = request_.row->converts_data && addresses == Addresses::needed;
  if (is_converted && request_.omits_x && request_.row->native)
    segments::check_keeps_terms(request_.updates.dtype, request_.out.dtype, request_.op);
  const bool stacks_integers =
      request_.row->stacks_ops && request_.row->outputs == Outputs::positions;
  const bool is_dequantized = request_.cache_scale && !scatters;
  const DType element = stacks_integers     ? DType::int64
                        : is_dequantized    ? request_.out.dtype
                        : !request_.omits_x ? request_.x.dtype
                        : is_converted      ? request_.out.dtype
                                            : request_.updates.dtype;
  request_.options = to_options(given.options, element, threads_);
}

}  // namespace strew::c_api
