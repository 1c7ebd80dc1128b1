#include <optional>

#include "arguments.hpp"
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

}  // namespace

void bind_table(nb::module_& module) {
  module.def("operators", describe_operators);
  module.def("infer_tensor_scatter_sub", infer_tensor_scatter_sub, nb::arg("x").none(),
             nb::arg("indices").none(), nb::arg("updates").none());
}

}  // namespace strew::python
