#include <memory>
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

nb::object lend_ranks(const UniqueIds& found) {
  static constinit Imported position("strew._dispatch.operands", "POSITION");
  auto held = std::make_unique<UniqueIds>(found);
  const nb::capsule owner(held.get(), [](void* p) noexcept { delete static_cast<UniqueIds*>(p); });
  const View ranks = held.release()->inverse();
  return make_buffer({const_cast<void*>(ranks.data), ranks.dtype, ranks.shape},
                     nb::borrow(position.get()), owner, false);
}

// Returns the buffers of the distinct ids and of each id's rank among them, which
// `allocate(shape, holds_ranks)` makes. With `lends_ranks`, which is for the host, the second is
// instead a read-only view of the library's own memory.
nb::tuple unique(nb::handle operation, nb::handle ids, nb::handle operands, nb::handle allocate,
                 bool lends_ranks) {
  Request request = read_operation(operation).request;
  Options& options = request.options;
  set_execution(options, operands);
  const View view = input_view(ids, "ids");
  std::optional<UniqueIds> made;
  while_reading(view, [&] { made.emplace(view, request.size, options); });
  const UniqueIds& found = made.value();

  const auto copy_of = [&](const View& part, bool holds_ranks) {
    nb::object buffer = call_python(allocate, to_python(part.shape), nb::bool_(holds_ranks));
    Call copy(copy_request(output_view(buffer, "the result"), part, options));
    while_reading(part, [&] { copy.run(); });
    return buffer;
  };
  const nb::object distinct = copy_of(found.sorted(), false);
  const nb::object ranks = lends_ranks ? lend_ranks(found) : copy_of(found.inverse(), true);
  found.note_use(options.stream);
  return nb::make_tuple(distinct, ranks);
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
