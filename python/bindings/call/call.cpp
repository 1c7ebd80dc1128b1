#include "call.hpp"

#include <vector>

#include "../arguments.hpp"
#include "../arrays.hpp"
#include "../interpreter.hpp"
#include "../plan_object.hpp"
#include "../results.hpp"
#include "../torch/tensors.hpp"
#include "base/fail.hpp"
#include "on_buffers.hpp"
#include "overrides.hpp"
#include "running.hpp"
#include "several_ops.hpp"
#include "spec/op_table.hpp"

// NumPy arrays and PyTorch tensors of the right dtypes are read here. Any other call goes through
// Python, which converts its arguments, or hands it to the framework that is tracing it.

namespace strew::python {
namespace {

nb::handle data_in(const Request& request, const Arguments& given) {
  return request.omits_x ? given.updates : given.x;
}

// The caller's array whose kind and device the results have.
nb::handle like_in(const Request& request, const Arguments& given) {
  return given.like.is_none() ? data_in(request, given) : given.like;
}

// The scale, or a tuple of them, with each plain number as a 0-d array.
nb::object with_plain_floats(nb::handle scale) {
  const auto converted = [](nb::handle one) {
    nb::object number = plain_float(one);
    return number.is_valid() ? number : nb::borrow(one);
  };
  if (!PyTuple_CheckExact(scale.ptr())) return converted(scale);
  nb::list parts;
  for (const nb::handle part : scale) parts.append(converted(part));
  return nb::tuple(parts);
}

template <class IsArray>
bool part_is_ready(const Request& request, const Arguments& given, const IsArray& is_array) {
  const Operator& op_def = *request.row;
  const nb::handle data = data_in(request, given);
  const auto is_like_data = [&](nb::handle other) {
    return other.is_none() || (is_array(other) && have_same_dtype(data, other));
  };
  const bool is_scaled = !given.cache_scale.is_none();
  // Python chooses the dtype of what a scaled gather gives.
  if (is_scaled && !(op_def.direction == Direction::scatter && is_array(given.cache_scale) &&
                     is_array(given.updates) && given.zero_point.is_none())) {
    return false;
  }
  if (!is_array(data) || !is_like_data(given.out) || !(is_scaled || is_like_data(given.updates)) ||
      !is_like_data(given.weights) || !given.fill_value.is_none() || !given.dtype.is_none()) {
    return false;
  }
  if (op_def.direction == Direction::scatter && given.updates.is_none()) return false;
  if (op_def.gathers_updates && !is_buffer(given.source_index)) return false;
  // Python chooses the dtype of a sum of integers.
  if (op_def.converts_data && request.omits_x && given.out.is_none() && is_integral(data) &&
      !gives_int64(request.op)) {
    return false;
  }
  if (op_def.form != Form::key) return is_buffer(given.indices);
  return is_plain_key(given.indices, op_def.segment_axes == nullptr ? given.x : nb::none());
}

// Whether the call can do without Python's conversions.
template <class IsArray>
bool is_ready(const Request& request, const Arguments& given, const IsArray& is_array) {
  if (!has_parts(*request.row, given)) return part_is_ready(request, given, is_array);
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(given.x.ptr()); ++i) {
    const Arguments part = part_of(given, i);
    if (part.cache_scale.is_none() != given.cache_scale.is_none()) return false;
    if (!part_is_ready(request, part, is_array)) return false;
  }
  return true;
}

// Only a single scatter or gather keeps the memory order of `x`.
nb::object new_host_result(const Request& request, nb::handle data, const Dims& shape,
                           bool holds_positions) {
  if (holds_positions) return new_positions(shape);
  return new_array(data, shape, !request.omits_x && request.row->expand == nullptr);
}

// Null, with nothing done, if the call needs Python's conversions after all.
nb::object run_on_tensors(Request& request, const Attributes& attributes, const Arguments& given) {
  const nb::handle like = data_in(request, given);
  Arguments buffers = given;
  const nb::object data = torch_tensors::buffers_of(like);
  if (!data.is_valid()) return {};
  const bool on_host = is_host_buffer(PyTuple_Check(data.ptr()) ? data[0] : data);
  const auto buffers_of = [&](nb::handle argument, const nb::object& number) {
    if (argument.is(like)) return nb::borrow(data);
    return number.is_valid() ? number : torch_tensors::buffers_of(argument);
  };
  const nb::object held[] = {
      buffers_of(given.x, {}),
      buffers_of(given.indices, on_host ? plain_index(given.indices) : nb::object()),
      buffers_of(given.updates, is_host_buffer(data) && given.cache_scale.is_none()
                                    ? plain_value(given.updates, data)
                                    : nb::object()),
      buffers_of(given.out, {}),
      buffers_of(given.source_index, {}),
      buffers_of(given.weights, {}),
      buffers_of(given.cache_scale, {})};
  const nb::object* next = held;
  for (nb::handle* buffer : {&buffers.x, &buffers.indices, &buffers.updates, &buffers.out,
                             &buffers.source_index, &buffers.weights, &buffers.cache_scale}) {
    *buffer = *next++;
    if (!buffer->is_valid()) return {};
  }
  const auto is_array = [](nb::handle object) { return is_buffer(object) && !as_plan(object); };
  if (!is_ready(request, buffers, is_array)) return {};

  named(request.row->name, [&] { torch_tensors::set_execution(request.options, like, data); });
  torch_tensors::NewTensors made(like, data, request);
  run(request, attributes, buffers, like,
      [&](const Dims& shape, bool holds_positions) { return made.add(shape, holds_positions); });
  torch_tensors::note_write(given.out);
  return made.results(given.out);
}

nb::object to_python(const Arguments& given) {
  static constinit Imported arguments_type("strew._dispatch.arguments", "Arguments");
  return make_named_tuple(arguments_type.get(), given);
}

nb::object trace_of(const Attributes& attributes, const Arguments& given) {
  static constinit Imported find("strew._dispatch.trace", "trace_of");
  return call_python(find.get(), attributes.name, given.x, given.updates, given.indices,
                     given.source_index, given.weights, given.out, given.cache_scale,
                     given.zero_point);
}

// Replaces the arrays by buffers, and returns the `Operands` that hold them.
nb::object convert(Request& request, const Attributes& attributes, Arguments& arrays) {
  static constinit Imported convert("strew._dispatch.operands", "convert");
  nb::object operands = call_python(convert.get(), attributes.name,
                                    python::to_python(name_of(request.op)), to_python(arrays));
  const nb::tuple converted(operands.attr("buffers"));
  std::size_t i = 0;
  for (nb::handle* buffer :
       {&arrays.x, &arrays.indices, &arrays.updates, &arrays.out, &arrays.fill_value,
        &arrays.source_index, &arrays.weights, &arrays.cache_scale, &arrays.zero_point}) {
    *buffer = converted[i++];
  }
  named(request.row->name, [&] { set_execution(request.options, operands); });
  return operands;
}

// `operands` is null if the arguments needed no conversion.
nb::object new_result(const Request& request, const Arguments& buffers, nb::handle operands,
                      const Dims& shape, bool holds_positions) {
  if (operands.is_valid()) {
    nb::object buffer = call_python(operands.attr("allocate"), python::to_python(shape),
                                    nb::bool_(holds_positions));
    if (!buffer.is_none()) return buffer;
  }
  return new_host_result(request, data_in(request, buffers), shape, holds_positions);
}

nb::object run_in_python(Request& request, const Attributes& attributes, const Arguments& given) {
  static constinit Imported record("strew._dispatch.traced_call", "record");
  if (const nb::object trace = trace_of(attributes, given); !trace.is_none()) {
    return call_python(record.get(), trace, make_operation(attributes, request), to_python(given));
  }

  Arguments buffers = given;
  const nb::object scale = with_plain_floats(given.cache_scale);
  buffers.cache_scale = scale;
  const nb::object operands = convert(request, attributes, buffers);
  const Results results = run(request, attributes, buffers, like_in(request, given),
                              [&](const Dims& shape, bool positions) {
                                return new_result(request, buffers, operands, shape, positions);
                              });
  if (!results.positions.is_valid()) return call_python(operands.attr("finish"), results.out);
  return call_python(operands.attr("finish"), results.out, results.positions);
}

nb::object record_several(nb::handle trace, const Attributes& attributes, const SeveralOps& calls) {
  static constinit Imported record("strew._dispatch.traced_segments", "record_several");
  nb::list operations;
  nb::list arguments;
  for (std::size_t i = 0; i < calls.requests.size(); ++i) {
    operations.append(make_operation(attributes, calls.requests[i]));
    arguments.append(to_python(calls.arguments[i]));
  }
  return call_python(record.get(), trace, operations, arguments);
}

// Returns each op's `Operands`, or null where it needs none.
std::vector<nb::object> convert_several(const Attributes& attributes, SeveralOps& calls) {
  std::vector<nb::object> operands(calls.requests.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Request& request = calls.requests[i];
    Arguments& arrays = calls.arguments[i];
    const Arguments& first = calls.arguments[0];
    // Lists are converted only once.
    if (is_buffer(first.indices)) arrays.indices = first.indices;
    if (PyList_Check(arrays.updates.ptr())) arrays.updates = first.updates;
    if (is_ready(request, arrays, is_host_buffer)) {
      apply_overrides(request.options);
    } else {
      operands[i] = convert(request, attributes, arrays);
    }
    arrays.updates = first.updates;
    arrays.indices = first.indices;
  }
  return operands;
}

// A `segment_reduce` with a tuple of ops.
nb::object call_several(const Attributes& attributes, const Arguments& given) {
  SeveralOps calls = split_by_op(attributes, given);
  std::vector<Request>& requests = calls.requests;
  const bool is_plain =
      is_host_buffer(given.updates) && is_buffer(given.indices) && given.out.is_none();
  if (!is_plain) {
    const nb::object trace = trace_of(attributes, given);
    if (!trace.is_none()) return record_several(trace, attributes, calls);
  }
  const std::vector<nb::object> operands = convert_several(attributes, calls);

  std::vector<nb::object> results(requests.size());
  named(requests[0].row->name, [&] {
    Request* sizing = requests.data();
    for (std::size_t i = 0; i < requests.size(); ++i) {
      read_tensors(calls.arguments[i], requests[i]);
      if (sizing->out.rank() == 0) sizing = &requests[i];
    }
    set_size(*sizing, attributes.size, false);
    const Dims shape = new_shape(*sizing, attributes.size, true);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const Arguments& buffers = calls.arguments[i];
      requests[i].size = sizing->size;
      results[i] = buffers.out.is_none() ? new_result(requests[i], buffers, operands[i], shape,
                                                      gives_positions(requests[i]))
                                         : nb::borrow(buffers.out);
      read_view(results[i], "out", requests[i].out);
    }
    execute(requests, given.updates);
  });
  nb::list finished;
  for (std::size_t i = 0; i < results.size(); ++i) {
    finished.append(operands[i].is_valid() ? call_python(operands[i].attr("finish"), results[i])
                                           : results[i]);
  }
  return nb::tuple(finished);
}

}  // namespace

nb::object call(const Attributes& attributes, const Arguments& given) {
  if (has_several_ops(attributes, given)) return call_several(attributes, given);
  Request request;
  read_attributes(attributes, given.x.is_none() ? given.updates : given.x, request);
  const Operator& op_def = *request.row;
  request.omits_x = op_def.start != nullptr && given.x.is_none();

  Arguments arrays = given;
  if (op_def.in_place && given.out.is_none()) arrays.out = given.x;
  const nb::handle data = data_in(request, given);
  const bool is_plain = (attributes.size.is_none() || PyLong_CheckExact(attributes.size.ptr())) &&
                        (given.like.is_none() || is_host_buffer(given.like));
  if (!is_plain) return run_in_python(request, attributes, arrays);

  // A single number is too common an argument to send through Python's conversions.
  const bool on_host = is_host_buffer(data);
  const nb::object index = on_host ? plain_index(given.indices) : nb::object();
  const bool is_scaled = !given.cache_scale.is_none();
  const nb::object value = on_host && !is_scaled ? plain_value(given.updates, data) : nb::object();
  const nb::object scale = is_scaled ? with_plain_floats(given.cache_scale) : nb::object();
  if (index.is_valid()) arrays.indices = index;
  if (value.is_valid()) arrays.updates = value;
  if (is_scaled) arrays.cache_scale = scale;

  if (is_ready(request, arrays, is_host_buffer)) {
    apply_overrides(request.options);
    Results results =
        run(request, attributes, arrays, data, [&](const Dims& shape, bool positions) {
          return new_host_result(request, data, shape, positions);
        });
    if (!results.positions.is_valid()) return std::move(results.out);
    return nb::make_tuple(results.out, results.positions);
  }
  const bool checks_out_dtype = gives_positions(request) && !given.out.is_none();
  if (!checks_out_dtype && given.like.is_none() && torch_tensors::go_direct(data)) {
    if (nb::object result = run_on_tensors(request, attributes, arrays); result.is_valid()) {
      return result;
    }
  }
  arrays.indices = given.indices;
  arrays.updates = given.updates;
  arrays.cache_scale = given.cache_scale;
  return run_in_python(request, attributes, arrays);
}

}  // namespace strew::python
