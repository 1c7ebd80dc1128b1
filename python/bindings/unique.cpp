#include <optional>

#include "arguments.hpp"
#include "arrays.hpp"
#include "call/attributes.hpp"
#include "call/running.hpp"
#include "interpreter.hpp"
#include "results.hpp"
#include "runtime/passes.hpp"
#include "strew/segments.hpp"

// The first half of `coalesce`, whose shapes depend on the data.

namespace strew::python {
namespace {

// Returns the buffers of the distinct ids and of each id's rank among them, which
// `allocate(shape, holds_ranks)` makes.
nb::tuple unique(nb::handle operation, nb::handle ids, nb::handle operands, nb::handle allocate) {
  Request request = read_operation(operation).request;
  Options& options = request.options;
  set_execution(options, operands);
  const View view = input_view(ids, "ids");
  std::optional<UniqueIds> made;
  while_reading(view, [&] { made.emplace(view, request.size, options); });
  const UniqueIds& found = made.value();

  nb::list buffers;
  for (const View& part : {found.sorted(), found.inverse()}) {
    const nb::object buffer =
        call_python(allocate, to_python(part.shape), nb::bool_(!buffers.empty()));
    buffers.append(buffer);
    Call copy(copy_request(output_view(buffer, "the result"), part, options));
    while_reading(part, [&] { copy.run(); });
  }
  found.note_use(options.stream);
  return nb::tuple(buffers);
}

// The caller has seen that the NumPy dtypes differ, though both may be the same `bytesN` here.
void check_data_converts(nb::handle data, nb::handle result) {
  check_conversion(input_view(data, "data").dtype, input_view(result, "out").dtype);
}

}  // namespace

void bind_unique(nb::module_& module) {
  module.def("unique", unique);
  module.def("check_data_converts", check_data_converts);
}

}  // namespace strew::python
