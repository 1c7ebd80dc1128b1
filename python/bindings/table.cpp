#include <cstring>
#include <optional>

#include "arguments.hpp"
#include "arrays.hpp"
#include "dialects/torch_number.hpp"
#include "module.hpp"
#include "results.hpp"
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
  nb::list rows;
  for (const Operator& row : operators()) {
    nb::dict fields;
    fields["name"] = to_python(row.name);
    fields["native"] = row.native;
    fields["direction"] = row.direction == Direction::scatter ? "scatter" : "gather";
    fields["form"] = to_python(name_of(row.form));
    fields["op"] = to_python(name_of(row.op));
    fields["negative"] = to_python(name_of(row.negative));
    fields["bounds"] = to_python(name_of(row.bounds));
    fields["accumulator"] = to_python(name_of(row.accumulator));
    fields["nan"] = to_python(name_of(row.nan));
    fields["column_major_order"] = row.quirks.column_major_order;
    fields["element_types"] = names_in(row.element_types);
    fields["index_types"] = names_in(row.index_types);
    fields["in_place"] = row.in_place;
    fields["data_name"] = to_python(row.data_name);
    fields["size_name"] = to_python(row.size_name);
    fields["outputs"] = kOutputs[static_cast<int>(row.outputs)];
    fields["has_segments"] = row.segment_axes != nullptr;
    fields["has_start"] = row.start != nullptr;
    fields["has_passes"] = row.expand != nullptr;
    fields["keeps_shape"] = row.keeps_shape;
    fields["converts_data"] = row.converts_data;
    rows.append(fields);
  }
  return rows;
}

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

}  // namespace

void bind_table(nb::module_& module) {
  module.def("torch_to_element", torch_to_element);
  module.def("operators", describe_operators);
  module.def("infer_tensor_scatter_sub", infer_tensor_scatter_sub, nb::arg("x").none(),
             nb::arg("indices").none(), nb::arg("updates").none());
}

}  // namespace strew::python
