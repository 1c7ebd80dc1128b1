#include "attributes.hpp"

#include <algorithm>
#include <cstring>

#include "../arguments.hpp"
#include "../interpreter.hpp"
#include "../results.hpp"
#include "base/fail.hpp"

namespace strew::python {
namespace {

constinit Imported operation_type("strew._operation", "Operation");

// A part of `Operation.key`: "index" for an index array, "...", a slice's 3 fields, None or a bool.
KeyPart read_recorded_part(nb::handle part) {
  if (PyTuple_Check(part.ptr())) return read_key(nb::slice(part[0], part[1], part[2]))[0];
  if (!PyUnicode_Check(part.ptr())) return read_key(part)[0];
  return {.kind = read_text(part, "key") == "..." ? KeyPart::Kind::ellipsis : KeyPart::Kind::index};
}

nb::object to_python(const ScatterDims& dims) {
  const auto axes = [](const Axes& list) {
    return python::to_python(Dims(list.begin(), list.end()));
  };
  return nb::make_tuple(axes(dims.update_window_dims), axes(dims.inserted_window_dims),
                        axes(dims.scatter_dims_to_operand_dims), dims.index_vector_dim,
                        axes(dims.input_batching_dims), axes(dims.scatter_indices_batching_dims));
}

}  // namespace

void read_attributes(const Attributes& given, nb::handle x, Request& request) {
  request.row = &find_operator(read_text(given.name, "the operator's name"));
  Options& options = request.options;
  named(request.row->name, [&] {
    request.op = read_enum<Op>(given.op, "op");
    request.axis = read_axis(given.axis, "axis");
    options.negative = read_enum<Negative>(given.negative, "negative");
    options.bounds = read_enum<Bounds>(given.bounds, "bounds");
    options.threads = read_threads(given.threads);
    options.backend = read_enum<Backend>(given.backend, "backend");
    options.accumulator = read_accumulator(given.accumulator, x);
    options.nan = read_enum<Nan>(given.nan, "nan");
    // In `gather_scatter`, None leaves it to the op whether the zeros take part.
    if (!given.include_self.is_none() || !request.row->gathers_updates) {
      options.include_self = static_cast<bool>(nb::bool_(given.include_self));
      options.include_zeros = options.include_self && request.row->gathers_updates;
    }
    if (!given.dims.is_none()) request.dims = read_dims(given.dims);
    if (!given.slice_sizes.is_none()) {
      request.slice_sizes = read_extents(given.slice_sizes, "a slice size");
    }
    if (!given.batch_dims.is_none()) request.batch_dims = read_axis(given.batch_dims, "batch_dims");
    if (!given.mode.is_none()) request.mode = read_text(given.mode, "mode");
    if (!given.eps.is_none()) request.eps = nb::cast<double>(given.eps);
    request.bucket_size = read_count(given.bucket_size, "bucket_size").value_or(0);
    request.min_size = read_count(given.min_size, "minlength").value_or(0);
    options.ddof = read_count(given.ddof, "ddof").value_or(0);
  });
}

std::optional<ops::Operation::Element> read_element(nb::handle bytes) {
  if (bytes.is_none()) return std::nullopt;
  const auto given = nb::cast<nb::bytes>(bytes);
  ops::Operation::Element element{};
  std::memcpy(element.data(), given.data(), std::min(given.size(), element.size()));
  return element;
}

ops::Operation read_operation(nb::handle operation) {
  if (!operation.type().is(operation_type.get())) fail_type("the operation is no Operation");
  Attributes given;
  std::memcpy(static_cast<void*>(&given), PySequence_Fast_ITEMS(operation.ptr()), sizeof(given));

  ops::Operation read;
  read_attributes(given, nb::none(), read.request);
  read.request.size = read_count(given.size, read.request.row->size_name);
  read.fill = read_element(given.fill);
  read.scale = read_element(given.scale);
  read.mapped = read_axis(given.mapped, "mapped");
  if (!given.key.is_none()) {
    for (const nb::handle part : given.key) read.key.push_back(read_recorded_part(part));
  }
  if (!given.along.is_none()) {
    read.forward = &find_operator(read_text(given.along[0], "along"));
    read.forward_op = read_enum<Op>(given.along[1], "along");
  }
  return read;
}

nb::object make_operation(const Attributes& given, const Request& request) {
  const Options& options = request.options;
  Attributes fields = given;
  nb::list made;
  const auto spell = [&](nb::handle& field, const nb::object& value) {
    made.append(value);
    field = value;
  };
  const auto spell_integer = [&](nb::handle& field, std::int64_t value) {
    if (!field.is_none()) spell(field, nb::int_(value));
  };
  spell_integer(fields.axis, request.axis);
  spell_integer(fields.threads, options.threads);
  spell_integer(fields.batch_dims, request.batch_dims);
  spell_integer(fields.bucket_size, request.bucket_size);
  spell_integer(fields.min_size, request.min_size);
  spell(fields.ddof, options.ddof == 0 ? nb::none() : nb::object(nb::int_(options.ddof)));
  spell(fields.op, python::to_python(name_of(request.op)));
  for (nb::handle* text :
       {&fields.negative, &fields.bounds, &fields.backend, &fields.nan, &fields.mode}) {
    if (!text->is_none()) spell(*text, python::to_python(read_text(*text, "an option")));
  }
  spell(fields.accumulator, python::to_python(name_of(options.accumulator)));
  if (!given.include_self.is_none() || !request.row->gathers_updates) {
    fields.include_self = options.include_self ? Py_True : Py_False;
  }
  if (!given.dims.is_none()) spell(fields.dims, to_python(request.dims));
  if (!given.slice_sizes.is_none())
    spell(fields.slice_sizes, python::to_python(request.slice_sizes));
  return make_named_tuple(operation_type.get(), fields);
}

}  // namespace strew::python
