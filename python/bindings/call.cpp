#include "call.hpp"

#include <exception>
#include <tuple>
#include <utility>
#include <vector>

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/fail.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "overrides.hpp"
#include "plan_object.hpp"
#include "results.hpp"
#include "running.hpp"
#include "strew/call.hpp"
#include "torch/tensors.hpp"
#include "torch/threads.hpp"

// The one entry through which Python runs any row of the operator table.

namespace strew::python {
namespace {

// The array arguments of one call. Where several caches are updated, `x`, `updates` and `out` are
// equally long tuples.
struct Operands {
  nb::handle x;
  nb::handle indices;
  nb::handle updates;
  nb::handle out;
  nb::handle fill_value;

  [[nodiscard]] Operands part(Py_ssize_t i) const {
    const auto item = [i](nb::handle tuple) { return PyTuple_GET_ITEM(tuple.ptr(), i); };
    return {item(x), indices, item(updates), item(out), fill_value};
  }
};

bool has_parts(const Operator& row, const Operands& operands) {
  const auto is_like_x = [&](nb::handle other) {
    return PyTuple_Check(other.ptr()) && nb::len(other) == nb::len(operands.x);
  };
  return row.in_place && row.form == Form::cache && PyTuple_Check(operands.x.ptr()) &&
         nb::len(operands.x) > 0 && is_like_x(operands.updates) && is_like_x(operands.out);
}

template <class IsArray>
bool part_is_ready(const Operator& row, const Operands& operands, const IsArray& is_array) {
  const auto is_like_x = [&](nb::handle other) {
    return is_array(other) && have_same_dtype(operands.x, other);
  };
  if (!is_array(operands.x)) return false;
  if (!operands.out.is_none() && !is_like_x(operands.out)) return false;
  if (row.form == Form::key ? !is_plain_key(operands.indices) : !is_buffer(operands.indices)) {
    return false;
  }
  return row.direction == Direction::scatter ? is_like_x(operands.updates)
                                             : operands.fill_value.is_none();
}

// Whether the call can do without Python's conversions.
template <class IsArray>
bool is_ready(const Operator& row, const Operands& operands, const IsArray& is_array) {
  if (!has_parts(row, operands)) return part_is_ready(row, operands, is_array);
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(operands.x.ptr()); ++i) {
    if (!part_is_ready(row, operands.part(i), is_array)) return false;
  }
  return true;
}

void read_tensors(const Operands& operands, Request& request) {
  const Operator& row = *request.row;
  read_view(operands.x, "x", request.x);
  if (row.form != Form::key) read_view(operands.indices, "the index", request.indices);
  if (row.direction == Direction::scatter) {
    read_view(operands.updates, "updates", request.updates);
  } else if (!operands.fill_value.is_none()) {
    View fill;
    read_view(operands.fill_value, "fill_value", fill);
    request.options.fill_value = Scalar(fill.dtype, fill.data);
  }
  if (!operands.out.is_none()) {
    read_view(operands.out, row.in_place ? "the array to update" : "out", request.out);
  }
}

void run_parts(const Request& common, const Operands& operands) {
  std::vector<Request> requests(nb::len(operands.x), common);
  named(common.row->name, [&] {
    Py_ssize_t i = 0;
    for (Request& request : requests) read_tensors(operands.part(i++), request);
  });
  stop_if_observed(requests);
  Call call(requests);
  run_or_explain(call, requests.front().x.device);
}

// Returns the buffer that holds the result. `allocate(shape)` makes it if the caller gave none.
template <class Allocate>
nb::object run(Request& request, const Operands& operands, const Allocate& allocate) {
  const Operator& row = *request.row;
  nb::object out = nb::borrow(operands.out);
  if (has_parts(row, operands)) {
    run_parts(request, operands);
    return out;
  }
  std::vector<KeyPart> key;
  named(row.name, [&] {
    if (row.form == Form::key) request.key = key = read_key(operands.indices);
    read_tensors(operands, request);
  });
  stop_if_observed({&request, 1});
  if (out.is_none()) {
    out = allocate(row.direction == Direction::scatter ? request.x.shape : result_shape(request));
    read_view(out, "the result", request.out);
    request.out_is_disposable = true;
  }
  Call call(request);
  run_or_explain(call, request.x.device);
  return out;
}

// Null, with nothing done, if the call needs Python's conversions after all.
nb::object run_on_tensors(Request& request, const Operands& given) {
  const nb::object x = torch_tensors::buffers_of(given.x);
  if (!x.is_valid()) return {};
  const bool on_host = is_host_buffer(PyTuple_Check(x.ptr()) ? x[0] : x);
  nb::object indices = on_host ? plain_index(given.indices) : nb::object();
  nb::object updates = is_host_buffer(x) ? plain_value(given.updates, x) : nb::object();
  if (!indices.is_valid()) indices = torch_tensors::buffers_of(given.indices);
  if (!updates.is_valid()) updates = torch_tensors::buffers_of(given.updates);
  const nb::object out = given.out.is(given.x) ? x : torch_tensors::buffers_of(given.out);
  if (!indices.is_valid() || !updates.is_valid() || !out.is_valid()) return {};
  const Operands operands{x, indices, updates, out, given.fill_value};
  const auto is_array = [](nb::handle object) { return is_buffer(object) && !as_plan(object); };
  if (!is_ready(*request.row, operands, is_array)) return {};

  apply_overrides(request.options);
  named(request.row->name, [&] { torch_tensors::set_execution(request.options, given.x, x); });
  nb::object result = nb::borrow(given.out);
  run(request, operands, [&](const Dims& shape) {
    result = torch_tensors::new_tensor(given.x, shape);
    return torch_tensors::result_buffer(result);
  });
  torch_tensors::note_write(given.out);
  return result;
}

// The fields of a `strew._operation.Operation` that have been read into `request`.
nb::dict describe(const Request& request, bool has_dims, bool has_slice_sizes) {
  const Options& options = request.options;
  nb::dict fields;
  fields["op"] = to_python(name_of(request.op));
  fields["axis"] = request.axis;
  fields["negative"] = to_python(name_of(options.negative));
  fields["bounds"] = to_python(name_of(options.bounds));
  fields["backend"] = to_python(name_of(options.backend));
  fields["accumulator"] = to_python(name_of(options.accumulator));
  fields["include_self"] = options.include_self;
  fields["nan"] = to_python(name_of(options.nan));
  fields["mode"] = to_python(request.mode);
  if (options.threads != 0) fields["threads"] = options.threads;
  if (request.batch_dims != 0) fields["batch_dims"] = request.batch_dims;
  if (has_slice_sizes) fields["slice_sizes"] = to_python(request.slice_sizes);
  if (has_dims) {
    const auto axes = [](const Axes& list) { return to_python(Dims(list.begin(), list.end())); };
    const ScatterDims& dims = request.dims;
    fields["dims"] =
        nb::make_tuple(axes(dims.update_window_dims), axes(dims.inserted_window_dims),
                       axes(dims.scatter_dims_to_operand_dims), dims.index_vector_dim,
                       axes(dims.input_batching_dims), axes(dims.scatter_indices_batching_dims));
  }
  return fields;
}

nb::object convert_and_run(Request& request, nb::handle name, const Operands& given,
                           nb::handle widen) {
  static constinit Imported convert("strew._dispatch.operands", "Operands");
  const nb::object converted = call_python(convert.get(), name, given.x, given.indices,
                                           given.updates, given.out, given.fill_value, widen);
  const nb::tuple buffers(converted.attr("buffers"));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks hand out their streams as integers
  request.options.stream =
      reinterpret_cast<void*>(nb::cast<std::uintptr_t>(converted.attr("stream")));
  request.options.executor = read_executor(converted.attr("executor"));
  if (const nb::object status = converted.attr("status"); !status.is_none()) {
    MutableView word;
    named(request.row->name, [&] { read_view(status, "the status word", word); });
    request.options.index_status = static_cast<std::int32_t*>(word.data);
  }
  const Operands operands{buffers[0], buffers[1], buffers[2], buffers[3], buffers[4]};
  const nb::object out = run(request, operands, [&](const Dims& shape) {
    nb::object buffer = call_python(converted.attr("allocate"), to_python(shape));
    return buffer.is_none() ? new_array(operands.x, shape) : buffer;
  });
  return call_python(converted.attr("finish"), out);
}

nb::object call(nb::handle name, nb::handle x, nb::handle indices, nb::handle updates,
                nb::handle op, nb::handle out, nb::handle axis, nb::handle negative,
                nb::handle bounds, nb::handle threads, nb::handle backend, nb::handle accumulator,
                nb::handle include_self, nb::handle nan, nb::handle fill_value, nb::handle dims,
                nb::handle slice_sizes, nb::handle batch_dims, nb::handle mode, nb::handle widen) {
  const Operator& row = find_operator(read_text(name, "the operator's name"));
  Request request;
  request.row = &row;
  Options& options = request.options;
  named(row.name, [&] {
    request.op = read_enum<Op>(op, "op");
    request.axis = read_axis(axis, "axis");
    if (!batch_dims.is_none()) request.batch_dims = read_axis(batch_dims, "batch_dims");
    if (!dims.is_none()) request.dims = read_dims(dims);
    if (!slice_sizes.is_none()) request.slice_sizes = read_extents(slice_sizes, "a slice size");
    if (!mode.is_none()) request.mode = read_text(mode, "mode");
    options.negative = read_enum<Negative>(negative, "negative");
    options.bounds = read_enum<Bounds>(bounds, "bounds");
    options.accumulator = read_accumulator(accumulator, x);
    options.include_self = static_cast<bool>(nb::bool_(include_self));
    options.nan = read_enum<Nan>(nan, "nan");
    options.threads = read_threads(threads);
    options.backend = read_enum<Backend>(backend, "backend");
  });

  // A single number is too common an argument to send through Python's conversions.
  const bool on_host = is_host_buffer(x);
  const nb::object index = on_host ? plain_index(indices) : nb::object();
  const nb::object value = on_host ? plain_value(updates, x) : nb::object();
  const Operands operands{x, index.is_valid() ? nb::handle(index) : indices,
                          value.is_valid() ? nb::handle(value) : updates,
                          row.in_place && out.is_none() ? x : out, fill_value};
  if (is_ready(row, operands, is_host_buffer)) {
    apply_overrides(options);
    return run(request, operands, [&](const Dims& shape) { return new_array(x, shape); });
  }
  if (torch_tensors::go_direct(x)) {
    if (nb::object result = run_on_tensors(request, operands); result.is_valid()) return result;
  }
  static constinit Imported trace_of("strew._dispatch.trace", "trace_of");
  static constinit Imported record("strew._dispatch.traced_call", "call");
  const nb::object trace = call_python(trace_of.get(), name, x, indices, updates, out);
  if (!trace.is_none()) {
    return call_python(record.get(), trace, name, x, indices, updates, operands.out, fill_value,
                       widen, describe(request, !dims.is_none(), !slice_sizes.is_none()));
  }
  apply_overrides(options);
  return convert_and_run(request, name, operands, widen);
}

// The names and defaults of the parameters of `call`.
auto parameters() {
  const auto given = [](const char* name) { return nb::arg(name).none(); };
  const auto unset = [](const char* name) { return nb::arg(name) = nb::none(); };
  return std::tuple(given("name"), given("x"), given("indices"), unset("updates"), unset("op"),
                    unset("out"), given("axis") = 0, unset("negative"), unset("bounds"),
                    unset("threads"), unset("backend"), unset("accumulator"),
                    given("include_self") = true, unset("nan"), unset("fill_value"), unset("dims"),
                    unset("slice_sizes"), unset("batch_dims"), unset("mode"),
                    given("widen") = true);
}

// Only nanobind's own dispatch translates an exception, so `call_directly` sends one through it.
std::exception_ptr unraised;  // NOLINT(bugprone-throw-keyword-missing)
PyObject* raise_unraised = nullptr;

}  // namespace

CallArguments default_call_arguments() {
  const auto default_of = [](auto& parameter) {
    if constexpr (requires { parameter.value; }) {
      return parameter.value.release().ptr();
    } else {
      return Py_None;
    }
  };
  return std::apply([&](auto... each) { return CallArguments{default_of(each)...}; }, parameters());
}

PyObject* call_directly(const CallArguments& arguments) noexcept {
  try {
    return std::apply(call, arguments).release().ptr();
  } catch (...) {
    if (!std::current_exception()) sleep_until_exit();  // Not C++'s: Python is ending the thread.
    unraised = std::current_exception();
  }
  return PyObject_CallNoArgs(raise_unraised);
}

void bind_call(nb::module_& module) {
  raise_unraised =
      nb::cpp_function([] { std::rethrow_exception(std::exchange(unraised, nullptr)); })
          .release()
          .ptr();
  std::apply([&](const auto&... each) { module.def("call", call, each...); }, parameters());
}

}  // namespace strew::python
