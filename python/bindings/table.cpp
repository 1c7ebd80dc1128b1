#include <cstring>
#include <optional>

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/layout.hpp"
#include "dialects/torch_number.hpp"
#include "module.hpp"
#include "results.hpp"
#include "spec/op_table.hpp"
#include "spec/scaling.hpp"
#include "strew/dialects/ascend.hpp"
#include "strew/operator.hpp"

// What Python knows of the operators without running one.

namespace strew::python {
namespace {

nb::tuple names_in(DTypeSet types) {
  nb::list names;
  for (int number = 1; number <= static_cast<int>(DType::bytes16); ++number) {
    const auto type = static_cast<DType>(number);
    if (types.contains(type)) names.append(to_python(name_of(type)));
  }
  return nb::tuple(names);
}

nb::list describe_operators() {
  static constexpr const char* kOutputs[] = {"values", "positions", "both"};
  nb::list table;
  for (const Operator& op_def : operators()) {
    nb::dict fields;
    fields["name"] = to_python(op_def.name);
    fields["native"] = op_def.native;
    fields["direction"] = op_def.direction == Direction::scatter ? "scatter" : "gather";
    fields["form"] = to_python(name_of(op_def.form));
    fields["op"] = to_python(name_of(op_def.op));
    fields["negative"] = to_python(name_of(op_def.negative));
    fields["bounds"] = to_python(name_of(op_def.bounds));
    fields["accumulator"] = to_python(name_of(op_def.accumulator));
    fields["nan"] = to_python(name_of(op_def.nan));
    fields["column_major_order"] = op_def.quirks.column_major_order;
    fields["element_types"] = names_in(op_def.element_types);
    fields["index_types"] = names_in(op_def.index_types);
    fields["in_place"] = op_def.in_place;
    fields["gathers_updates"] = op_def.gathers_updates;
    fields["takes_scale"] = op_def.takes_scale;
    fields["scale_name"] = to_python(op_def.scale_name);
    fields["zero_point_name"] = to_python(op_def.zero_point_name);
    fields["data_name"] = to_python(op_def.data_name);
    fields["size_name"] = to_python(op_def.size_name);
    fields["outputs"] = kOutputs[static_cast<int>(op_def.outputs)];
    fields["has_segments"] = op_def.segment_axes != nullptr;
    fields["has_start"] = op_def.start != nullptr;
    fields["has_passes"] = op_def.expand != nullptr;
    fields["keeps_shape"] = op_def.keeps_shape;
    fields["converts_data"] = op_def.converts_data;
    fields["stacks_ops"] = op_def.stacks_ops;
    table.append(fields);
  }
  return table;
}

nb::list describe_ops() {
  nb::list table;
  for (int number = 1; number <= kOpCount; ++number) {
    const auto op = static_cast<Op>(number);
    table.append(nb::make_tuple(to_python(name_of(op)), is_composed(op), gives_int64(op),
                                gives_fractions(op)));
  }
  return table;
}

nb::object op_name(nb::handle op) { return to_python(name_of(parse<Op>(read_text(op, "op")))); }

nb::tuple infer_tensor_scatter_sub(nb::handle x, nb::handle indices, nb::handle updates) {
  std::optional<Dims> updates_shape;
  if (!updates.is_none()) updates_shape = read_extents(updates, "updates_shape");
  return to_python(dialects::ascend::infer_tensor_scatter_sub(
      read_extents(x, "x_shape"), read_extents(indices, "indices_shape"), updates_shape));
}

// PyTorch's conversion of a number to the dtype of `element`, a 0-d NumPy array.
void torch_to_element(nb::handle element, nb::handle number) {
  const MutableView result = output_view(element, "element");
  const Scalar converted = dialects::torch::to_element(read_scalar(number, "values"), result.dtype);
  std::memcpy(result.data, converted.bytes.data(), static_cast<std::size_t>(size_of(result.dtype)));
}

void check_host_scale(nb::handle scale, nb::handle name) {
  check_scale(input_view(scale, "scale"), read_text(name, "name"));
}

// For an output whose memory the library never sees. Its strides are in bytes.
void check_output_layout(nb::handle shape, nb::handle strides, nb::handle name) {
  const View out{nullptr, DType::uint8, read_extents(shape, "shape"),
                 read_extents(strides, "strides")};
  check_output(out, out.dtype, out.shape, read_text(name, "name"));
}

}  // namespace

void bind_table(nb::module_& module) {
  module.def("torch_to_element", torch_to_element);
  module.def("check_scale", check_host_scale);
  module.def("check_output_layout", check_output_layout);
  module.def("operators", describe_operators);
  module.def("ops", describe_ops);
  define(module, "op_name", op_name);
  module.def("infer_tensor_scatter_sub", infer_tensor_scatter_sub, nb::arg("x").none(),
             nb::arg("indices").none(), nb::arg("updates").none());
}

}  // namespace strew::python
