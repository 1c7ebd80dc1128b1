#include "on_buffers.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "../arguments.hpp"
#include "../arrays.hpp"
#include "base/fail.hpp"
#include "running.hpp"
#include "runtime/shapes.hpp"
#include "spec/op_table.hpp"

namespace strew::python {
namespace {

void run_parts(const Request& common, const Arguments& buffers, nb::handle like) {
  std::vector<Request> requests(nb::len(buffers.x), common);
  Py_ssize_t i = 0;
  for (Request& request : requests) read_tensors(part_of(buffers, i++), request);
  execute(requests, like);
}

Results make_results(Request& request, nb::handle size, const Arguments& buffers,
                     Allocate allocate) {
  const Operator& op_def = *request.row;
  Results results{nb::borrow(buffers.out), {}};
  const Dims shape = new_shape(request, size, buffers.out.is_none());
  if (buffers.out.is_none()) {
    request.out_is_disposable = true;
    if (!request.omits_x && op_def.expand == nullptr && !request.cache_scale && is_inspected()) {
      request.out = nowhere(request.x.dtype, shape, request.x.device);
    } else {
      results.out = allocate(shape, gives_positions(request));
      read_view(results.out, "the result", request.out);
    }
  }
  if (buffers.with_positions.ptr() == Py_True) {
    results.positions = allocate(request.out.shape, true);
    request.positions = output_view(results.positions, "the positions");
  }
  return results;
}

}  // namespace

bool gives_positions(const Request& request) {
  return request.row->outputs == Outputs::positions || (request.omits_x && gives_int64(request.op));
}

bool has_parts(const Operator& op_def, const Arguments& given) {
  const auto is_like_x = [&](nb::handle other) {
    return PyTuple_Check(other.ptr()) && nb::len(other) == nb::len(given.x);
  };
  return op_def.in_place && (op_def.form == Form::cache || op_def.form == Form::paged) &&
         PyTuple_Check(given.x.ptr()) && nb::len(given.x) > 0 && is_like_x(given.updates) &&
         is_like_x(given.out) &&
         (!PyTuple_Check(given.cache_scale.ptr()) || is_like_x(given.cache_scale));
}

Arguments part_of(Arguments given, Py_ssize_t i) {
  for (nb::handle* tuple : {&given.x, &given.updates, &given.out, &given.cache_scale}) {
    if (PyTuple_Check(tuple->ptr())) *tuple = PyTuple_GET_ITEM(tuple->ptr(), i);
  }
  return given;
}

void read_tensors(const Arguments& buffers, Request& request) {
  const Operator& op_def = *request.row;
  if (!request.omits_x) read_view(buffers.x, "x", request.x);
  if (op_def.form != Form::key) read_view(buffers.indices, "the index", request.indices);
  if (op_def.direction == Direction::scatter) {
    View& updates = request.updates;
    read_view(buffers.updates, request.omits_x ? op_def.data_name : "updates", updates);
    // A single number is sent to a GPU with the launch, and not through its memory.
    if (updates.rank() == 0 && is_host_buffer(buffers.updates)) {
      updates.device = request.omits_x ? request.indices.device : request.x.device;
      if (updates.device != Device{}) request.value = Scalar(updates.dtype, updates.data);
    }
  } else if (!buffers.updates.is_none()) {
    request.initial = input_view(buffers.updates, "out");
  }
  if (op_def.gathers_updates) {
    read_view(buffers.source_index, op_def.sources_name, request.source_index);
    if (!buffers.weights.is_none()) request.weights = input_view(buffers.weights, "weights");
  }
  if (!buffers.cache_scale.is_none())
    request.cache_scale = input_view(buffers.cache_scale, op_def.scale_name);
  if (!buffers.zero_point.is_none())
    request.zero_point = input_view(buffers.zero_point, op_def.zero_point_name);
  if (!buffers.fill_value.is_none()) {
    request.options.fill_value = read_scalar(buffers.fill_value, "fill_value");
  }
  if (!buffers.out.is_none()) {
    read_view(buffers.out, op_def.in_place ? "the array to update" : "out", request.out);
  }
}

bool set_size(Request& request, nb::handle size, bool may_repeat) {
  if (request.row->segment_axes == nullptr) return false;
  request.size = read_count(size, request.row->size_name);
  const bool may_guess = may_repeat && !request.size && !is_explained();
  bool is_guess = false;
  while_reading(ids_of(request), [&] { is_guess = find_size(request, may_guess); });
  return is_guess;
}

Dims new_shape(const Request& request, nb::handle size, bool needs_shape) {
  const Operator& op_def = *request.row;
  if (op_def.segment_axes == nullptr && request.omits_x && op_def.result_shape == nullptr)
    return read_extents(size, op_def.size_name);
  if (!needs_shape) return {};
  return op_def.direction == Direction::scatter && !request.omits_x ? request.x.shape
                                                                    : infer_shape(request);
}

Results run(Request& request, const Attributes& attributes, const Arguments& buffers,
            nb::handle like, Allocate allocate) {
  const Operator& op_def = *request.row;
  return named(op_def.name, [&] {
    if (has_parts(op_def, buffers)) {
      run_parts(request, buffers, like);
      return Results{nb::borrow(buffers.out), {}};
    }
    std::vector<KeyPart> key;
    if (op_def.form == Form::key) request.key = key = read_key(buffers.indices);
    read_tensors(buffers, request);
    std::optional<MaskedKey> masked;
    if (op_def.segment_axes == nullptr && std::ranges::any_of(key, holds_mask)) {
      while_reading(request.x, [&] { masked.emplace(request); });
      request.key = masked->coordinates();
    }
    if (const auto scale = read_element(attributes.scale)) {
      request.scale = Scalar(request.x.dtype, scale->data());
    }

    const auto attempt = [&] {
      Results results = make_results(request, attributes.size, buffers, allocate);
      masked ? execute(request, *masked) : execute({&request, 1}, like);
      return results;
    };
    if (set_size(request, attributes.size, buffers.out.is_none())) {
      const Request before = request;
      try {
        return attempt();
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::index) throw;
      }
      request = before;
      set_size(request, attributes.size, false);
    }
    return attempt();
  });
}

}  // namespace strew::python
