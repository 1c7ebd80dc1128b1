#include "arguments.hpp"
#include "arrays.hpp"
#include "operation.hpp"
#include "overrides.hpp"
#include "results.hpp"
#include "running.hpp"

// Operations, for the frameworks that call them from Python.

namespace strew::python {
namespace {

Tensors read_tensors(nb::handle x, const nb::list& indices, const nb::list& values) {
  Tensors tensors{input_view(x, "x"), {}, {}};
  for (const nb::handle index : indices) tensors.indices.push_back(input_view(index, "the index"));
  for (const nb::handle array : values) tensors.values.push_back(input_view(array, "updates"));
  return tensors;
}

nb::tuple outline(nb::handle text, nb::handle x, const nb::list& indices, const nb::list& values) {
  const Outline found =
      outline_of(Description(read_text(text, "the text")), read_tensors(x, indices, values));
  return nb::make_tuple(to_python(found.shape), to_python(name_of(found.op)), found.include_self,
                        found.skips_nan, found.self_count);
}

// `settings` says only how to run: on which stream and threads, and with what tuning.
void run(nb::handle text, nb::handle out, nb::handle x, const nb::list& indices,
         const nb::list& values, const Options& settings) {
  Description description(read_text(text, "the text"));
  Options& options = description.request.options;
  apply_overrides(options);
  options.stream = settings.stream;
  options.executor = settings.executor;
  options.index_status = settings.index_status;
  const Tensors tensors = read_tensors(x, indices, values);
  const MutableView result = output_view(out, "the result");
  const auto body = [&] {
    run_operation(description, result, tensors,
                  [&](Call& call) { run_or_explain(call, tensors.x.device); });
  };
  is_one_call(description) ? body() : run_steps({tensors.x}, body);
}

}  // namespace

void bind_traced(nb::module_& module) {
  module.def("outline_operation", outline);
  module.def("run_operation", run);
}

}  // namespace strew::python
