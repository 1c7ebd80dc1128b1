#include <algorithm>

#include "../arguments.hpp"
#include "../arrays.hpp"
#include "../interpreter.hpp"
#include "../plan_object.hpp"
#include "../results.hpp"
#include "../torch/tensors.hpp"
#include "attributes.hpp"
#include "base/fail.hpp"
#include "lowering/batching.hpp"
#include "running.hpp"
#include "runtime/shapes.hpp"

// What a framework asks about an `Operation` that it has recorded, and how it runs one.

namespace strew::python {
namespace {

ops::Tensors read_tensors(nb::handle x, nb::handle indices, nb::handle values) {
  ops::Tensors tensors;
  read_view(x, "x", tensors.x);
  for (const nb::handle index : indices) tensors.indices.push_back(input_view(index, "the index"));
  for (const nb::handle array : values) tensors.values.push_back(input_view(array, "updates"));
  return tensors;
}

// All but the plans are stand-ins, whose device says nothing of the real arrays'.
ops::Tensors beside_plans(ops::Tensors tensors) {
  const auto planned = std::ranges::find_if(tensors.indices, &View::plan);
  if (planned == tensors.indices.end()) return tensors;
  tensors.x.device = planned->device;
  for (View& index : tensors.indices) index.device = tensors.x.device;
  for (View& array : tensors.values) array.device = tensors.x.device;
  return tensors;
}

nb::tuple infer(nb::handle operation, nb::handle x, nb::handle indices, nb::handle values) {
  const ops::Inferred found =
      ops::infer(read_operation(operation), beside_plans(read_tensors(x, indices, values)));
  return nb::make_tuple(to_python(found.shape), to_python(name_of(found.op)), found.include_self,
                        found.skips_nan, found.self_count, found.divides_by_root,
                        to_python(name_of(found.running)));
}

// Returns the buffers of the results, which `allocate(shape, holds_positions)` makes.
template <class Allocate>
nb::list run_on_buffers(const ops::Operation& operation, const ops::Tensors& tensors,
                        nb::handle like, const Allocate& allocate) {
  const Outputs outputs = operation.request.row->outputs;
  const Dims shape = ops::result_shape(operation, tensors);
  nb::list buffers;
  InlineVector<MutableView, 2> outs;
  for (const bool positions : {false, true}) {
    if (outputs == (positions ? Outputs::values : Outputs::positions)) continue;
    const nb::object buffer = allocate(shape, positions);
    buffers.append(buffer);
    outs.push_back(output_view(buffer, "the result"));
  }
  ops::run(operation, tensors, {outs.begin(), outs.end()},
           [&](const Request& request) { execute({&request, 1}, like); });
  return buffers;
}

// Null, with nothing done, unless all are ordinary PyTorch tensors or plans.
nb::object run_on_tensors(ops::Operation& operation, nb::handle x, const nb::tuple& indices,
                          const nb::tuple& values) {
  if (!torch_tensors::go_direct(x)) return {};
  const nb::object buffers[] = {torch_tensors::buffers_of(x), torch_tensors::buffers_of(indices),
                                torch_tensors::buffers_of(values)};
  if (!std::ranges::all_of(buffers, &nb::object::is_valid) ||
      !std::all_of(buffers[1].begin(), buffers[1].end(), is_buffer) ||
      !std::all_of(buffers[2].begin(), buffers[2].end(), is_buffer)) {
    return {};
  }
  torch_tensors::set_execution(operation.request.options, x, buffers[0]);
  torch_tensors::NewTensors made(x, buffers[0], operation.request);
  run_on_buffers(operation, read_tensors(buffers[0], buffers[1], buffers[2]), x,
                 [&](const Dims& shape, bool positions) { return made.add(shape, positions); });
  return made.results(nb::none());
}

nb::object run(nb::handle recorded, nb::handle x, const nb::tuple& indices,
               const nb::tuple& values) {
  ops::Operation operation = read_operation(recorded);
  if (nb::object result = run_on_tensors(operation, x, indices, values); result.is_valid()) {
    return result;
  }
  static constinit Imported convert("strew._dispatch.operands", "convert_recorded");
  const nb::object operands = call_python(convert.get(), recorded, x, indices, values);
  const nb::tuple given(operands.attr("buffers"));
  set_execution(operation.request.options, operands);
  const nb::list buffers =
      run_on_buffers(operation, read_tensors(given[0], given[1], given[2]), x,
                     [&](const Dims& shape, bool positions) {
                       nb::object buffer = call_python(operands.attr("allocate"), to_python(shape),
                                                       nb::bool_(positions));
                       if (!buffer.is_none()) return buffer;
                       return positions ? new_positions(shape) : new_array(given[0], shape, false);
                     });
  if (buffers.size() == 1) return call_python(operands.attr("finish"), nb::object(buffers[0]));
  return call_python(operands.attr("finish"), nb::object(buffers[0]), nb::object(buffers[1]));
}

// The request of one example, for an operator's `segment_axes`, `start` and `count`.
class Segmented {
 public:
  Segmented(nb::handle recorded, nb::handle data, nb::handle ids)
      : operation_(read_operation(recorded)), request(operation_.request) {
    const Dims first = Dims::filled(operation_.mapped, 0);
    request.x = request.updates = example_of(input_view(data, "data"), first);
    request.indices = example_of(input_view(ids, "ids"), first);
    key_ = KeyPart::take(request.indices);
    request.key = {&key_, 1};
    if (operation_.fill)
      request.options.fill_value = Scalar(request.x.dtype, operation_.fill->data());
  }

  Segmented(const Segmented&) = delete;
  Segmented& operator=(const Segmented&) = delete;

 private:
  ops::Operation operation_;
  KeyPart key_;

 public:
  Request& request;
};

nb::tuple segments(nb::handle recorded, nb::handle data, nb::handle ids, int out_rank) {
  static constexpr const char* kSizes[] = {"counted", "data", "offsets", "zero", "given", "out"};
  const Segmented call(recorded, data, ids);
  call.request.out.shape = Dims::filled(out_rank, 0);
  const SegmentAxes axes = named(call.request.row->name, [&] { return segments_of(call.request); });
  return nb::make_tuple(axes.first, axes.last, kSizes[static_cast<int>(axes.size)]);
}

nb::tuple start(nb::handle recorded, nb::handle data) {
  const Segmented call(recorded, data, data);
  Request& request = call.request;
  const Scalar element = named(request.row->name, [&] { return request.row->start(request); });
  return nb::make_tuple(nb::bytes(element.bytes.data(), size_of(element.dtype)),
                        request.options.include_self);
}

std::int64_t count(nb::handle recorded, nb::handle ids, nb::handle operands) {
  const Segmented call(recorded, ids, ids);
  Request& request = call.request;
  return named(request.row->name, [&] {
    if (!operands.is_none()) set_execution(request.options, operands);
    std::int64_t found = 0;
    while_reading(request.indices, [&] { found = request.row->count(request); });
    return found;
  });
}

}  // namespace

void bind_recorded(nb::module_& module) {
  module.def("infer", infer);
  module.def("run", run);
  module.def("segments", segments);
  module.def("start", start);
  define(module, "count", count);
}

}  // namespace strew::python
