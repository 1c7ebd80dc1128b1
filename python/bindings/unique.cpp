#include <memory>

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/layout.hpp"
#include "call/attributes.hpp"
#include "call/running.hpp"
#include "interpreter.hpp"
#include "ops/segments/result_types.hpp"
#include "ops/segments/unique_ids.hpp"
#include "results.hpp"
#include "runtime/passes.hpp"
#include "strew/call.hpp"
#include "strew/names.hpp"

// The first half of `coalesce`, whose shapes depend on the data.

namespace strew::python {
namespace {

using segments::FoundIds;

FoundIds find(Request& request, nb::handle ids, nb::handle operands, std::int64_t unranked_limit) {
  set_execution(request.options, operands);
  const View view = input_view(ids, "ids");
  FoundIds found;
  while_reading(view, [&] {
    found = segments::find_ids(view, request.size, request.options, unranked_limit);
  });
  return found;
}

nb::object copy_of(const View& part, nb::handle allocate, bool holds_ranks,
                   const Options& options) {
  nb::object buffer = call_python(allocate, to_python(part.shape), nb::bool_(holds_ranks));
  Call copy(copy_request(output_view(buffer, "the result"), part, options));
  while_reading(part, [&] { copy.run(); });
  return buffer;
}

// Returns the buffers of the distinct ids and of each id's rank among them, which
// `allocate(shape, holds_ranks)` makes.
nb::tuple unique(nb::handle operation, nb::handle ids, nb::handle operands, nb::handle allocate) {
  Request request = read_operation(operation).request;
  const FoundIds found = find(request, ids, operands, 0);
  const nb::object distinct = copy_of(found.sorted, allocate, false, request.options);
  const nb::object ranks = copy_of(found.ranks.value(), allocate, true, request.options);
  if (found.distinct.memory) found.distinct.memory->note_use(request.options.stream);
  return nb::make_tuple(distinct, ranks);
}

// For ids on the host, returns the buffer of the distinct ones, a slot for each id, and the number
// of slots. The slots are the ids themselves if their sums would take fewer elements than there
// are ids, and else a view of their ranks.
nb::tuple unique_slots(nb::handle operation, nb::handle ids, nb::handle operands,
                       nb::handle allocate) {
  static constinit Imported position("strew._dispatch.operands", "POSITION");
  Request request = read_operation(operation).request;
  const auto count = nb::cast<std::int64_t>(ids.attr("size"));
  const auto elements = nb::cast<std::int64_t>(operands.attr("like").attr("size"));
  const std::int64_t limit = elements > 0 && count > 0 ? count / ceil_div(elements, count) : 0;
  const FoundIds found = find(request, ids, operands, limit);
  const nb::object distinct = copy_of(found.sorted, allocate, false, request.options);
  if (!found.ranks) return nb::make_tuple(distinct, ids, found.distinct.largest + 1);

  using Memory = std::shared_ptr<KeptMemory>;
  auto held = std::make_unique<Memory>(found.distinct.memory);
  const nb::capsule owner(held.get(), [](void* p) noexcept { delete static_cast<Memory*>(p); });
  [[maybe_unused]] const Memory* owned = held.release();
  const MutableView ranks(const_cast<void*>(found.ranks->data), DType::int64, found.ranks->shape);
  return nb::make_tuple(distinct, make_buffer(ranks, nb::borrow(position.get()), owner, false),
                        found.distinct.size);
}

// The caller has seen that the NumPy dtypes differ, though both may be the same `bytesN` here.
void check_data_converts(nb::handle data, nb::handle result) {
  check_conversion(input_view(data, "data").dtype, input_view(result, "out").dtype);
}

bool keeps_terms(nb::handle data, nb::handle result, const nb::str& op) {
  return segments::keeps_terms(input_view(data, "data").dtype, input_view(result, "out").dtype,
                               parse<Op>(op.c_str()));
}

}  // namespace

void bind_unique(nb::module_& module) {
  module.def("unique", unique);
  module.def("unique_slots", unique_slots);
  module.def("check_data_converts", check_data_converts);
  module.def("keeps_terms", keeps_terms);
}

}  // namespace strew::python
