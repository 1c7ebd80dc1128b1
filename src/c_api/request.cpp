#include "c_api/request.hpp"

#include "base/fail.hpp"
#include "c_api/plan.hpp"
#include "c_api/structs.hpp"
#include "ops/gather_scatter.hpp"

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
  named(request_.row->name, [&] {
    request_.row->gathers_updates ? convert_messages(given, addresses) : convert(given, addresses);
  });
}

View OwnedRequest::hold_index(const strew_tensor* index, std::string_view name,
                              Addresses addresses) {
  if (const Plan* plan = plan_in(index, name)) return plans_.emplace_back(*plan).index();
  return to_view(index, name, addresses);
}

void OwnedRequest::convert_messages(const strew_request& given, Addresses addresses) {
  const View x = to_view(given.x, "x", addresses);
  const View sources = hold_index(given.source_index, "source_index", addresses);
  const View targets = hold_index(given.indices, "target_index", addresses);
  std::optional<View> weights;
  if (given.weights != nullptr) weights = to_view(given.weights, "weights", addresses);
  MutableView out;
  if (addresses == Addresses::needed) {
    out = to_view(given.out, "out");
  } else {
    out.shape = x.shape;
    const Plan* plan = plan_in(given.indices, "target_index");
    if (plan != nullptr && plan->size().size() == 1 && x.rank() > 0) out.shape[0] = plan->size()[0];
  }
  request_ = ops::gather_scatter_request(out, x, sources, targets, to_op(given.op), weights,
                                         to_options(given.options, x.dtype, threads_));
}

void OwnedRequest::convert(const strew_request& given, Addresses addresses) {
  const Form form = request_.row->form;
  const bool scatters = request_.row->direction == Direction::scatter;

  request_.x = to_view(given.x, "x", addresses);
  if (addresses == Addresses::needed) request_.out = to_view(given.out, "out");
  if (form == Form::key) {
    key_ = to_key(given.key, given.key_size, [&](const strew_tensor* index) {
      return hold_index(index, "an index of the key", addresses);
    });
    request_.key = key_;
  } else {
    request_.indices = hold_index(given.indices, "indices", addresses);
  }
  if (scatters) {
    request_.updates = to_view(given.updates, "updates", addresses);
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
  request_.options = to_options(given.options, request_.x.dtype, threads_);
}

}  // namespace strew::c_api
