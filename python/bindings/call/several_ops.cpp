#include "several_ops.hpp"

#include "../arguments.hpp"
#include "base/fail.hpp"
#include "spec/op_table.hpp"

namespace strew::python {
namespace {

void share_out(nb::handle Arguments::* field, std::string_view name, nb::handle given,
               SeveralOps& calls) {
  const std::size_t count = calls.requests.size();
  if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr())) {
    if (field == &Arguments::out && !given.is_none()) {
      fail_type("a tuple of ops needs a tuple as out, with an array or None for each");
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (gives_int64(calls.requests[i].op)) calls.arguments[i].*field = nb::handle(Py_None);
    }
    return;
  }
  const nb::tuple& entries = calls.held.emplace_back(given);
  if (entries.size() != count) {
    fail_value("there are ", count, " ops, but ", name, " has ", entries.size(), " entries");
  }
  for (std::size_t i = 0; i < count; ++i) calls.arguments[i].*field = entries[i];
}

}  // namespace

bool takes_several_ops(const Attributes& attributes) {
  const Operator& op_def = find_operator(read_text(attributes.name, "the operator's name"));
  return op_def.try_expand != nullptr && !op_def.gathers_updates;
}

SeveralOps split_by_op(const Attributes& attributes, const Arguments& given) {
  Attributes shared = attributes;
  shared.op = Py_None;
  Request common;
  read_attributes(shared, given.updates, common);
  common.omits_x = true;
  return named(common.row->name, [&] {
    const nb::tuple ops(attributes.op);
    if (ops.empty()) fail_value("no op was given");
    SeveralOps calls{std::vector(ops.size(), common), std::vector(ops.size(), given), {}};
    for (std::size_t i = 0; i < ops.size(); ++i) {
      calls.requests[i].op = parse<Op>(read_text(ops[i], "an op"));
    }
    share_out(&Arguments::out, "out", given.out, calls);
    share_out(&Arguments::dtype, "dtype", given.dtype, calls);
    share_out(&Arguments::fill_value, "fill_value", given.fill_value, calls);
    return calls;
  });
}

}  // namespace strew::python
