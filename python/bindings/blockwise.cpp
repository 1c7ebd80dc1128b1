#include "ops/segments/blockwise.hpp"

#include <nanobind/ndarray.h>

#include <span>

#include "arrays.hpp"
#include "base/fail.hpp"
#include "call/attributes.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "ops/segments/reduce.hpp"
#include "ops/segments/running_values.hpp"
#include "results.hpp"

// The parts of a reduction whose updates come a block at a time. Each takes an `Operation`, for its
// op and its options, then the NumPy arrays that it writes, and then those that it reads.

namespace strew::python {
namespace {

template <class Element>
using Dense = nb::ndarray<Element, nb::c_contig, nb::device::cpu>;

template <class Element>
std::span<Element> span_of(const Dense<Element>& array) {
  return {array.data(), array.size()};
}

View input(nb::handle array) { return input_view(array, "an operand"); }
MutableView output(nb::handle array) { return output_view(array, "the result"); }

// A pass trusts that its operands have one shape.
View input_like(const View& like, nb::handle array) {
  const View view = input(array);
  if (view.shape != like.shape)
    fail_value("an operand has shape ", view.shape, ", not ", like.shape);
  return view;
}

MutableView output_like(const View& like, nb::handle array) {
  input_like(like, array);
  return output(array);
}

Reduction reduction_of(nb::handle operation, nb::handle elements) {
  Request request = read_operation(operation).request;
  request.x = input(elements);
  return validated_reduction(request);
}

std::size_t state_bytes(nb::handle operation, nb::handle elements) {
  return segments::state_bytes(reduction_of(operation, elements));
}

void sum_into_totals(nb::handle operation, const Dense<std::uint8_t>& totals,
                     const Dense<const std::int64_t>& slots, nb::handle updates) {
  const Reduction reduction = reduction_of(operation, updates);
  const View rows = input(updates);
  const ReleasedGil unlocked;
  segments::sum_into_totals(reduction, std::as_writable_bytes(span_of(totals)), span_of(slots),
                            rows);
}

void merge_totals(nb::handle operation, const Dense<std::uint8_t>& totals,
                  const Dense<const std::uint8_t>& others, nb::handle elements) {
  const Reduction reduction = reduction_of(operation, elements);
  const ReleasedGil unlocked;
  segments::merge_totals(reduction, std::as_writable_bytes(span_of(totals)),
                         std::as_bytes(span_of(others)));
}

void finish_states(nb::handle operation, nb::handle x, const Dense<const std::uint8_t>& states,
                   nb::handle counts) {
  const Reduction reduction = reduction_of(operation, x);
  const MutableView table = output(x);
  const View numbers = input(counts);
  const ReleasedGil unlocked;
  segments::finish_states(reduction, table, std::as_bytes(span_of(states)), numbers);
}

// The program of one part, and the request that it belongs to.
class Part {
 public:
  explicit Part(nb::handle recorded)
      : operation_(read_operation(recorded)),
        program(request().row->name, Device{}, request().options) {}

  [[nodiscard]] const Request& request() const { return operation_.request; }

  segments::Groups groups(nb::handle ids) {
    return {program, segments::kGroups, input(ids), 0, request().options};
  }

  [[nodiscard]] segments::SoftmaxRules softmax_rules(const View& data) const {
    Options options = request().options;
    if (operation_.fill) options.fill_value = Scalar(data.dtype, operation_.fill->data());
    return segments::softmax_rules(data, request().row->name == "segment_log_softmax", options);
  }

  void run() {
    const ReleasedGil unlocked;
    program.run();
  }

 private:
  ops::Operation operation_;

 public:
  Program program;
};

void convert_numbers(nb::handle operation, nb::handle out, nb::handle data) {
  Part part(operation);
  const View numbers = input(data);
  const MutableView result = output_like(numbers, out);
  check_conversion(numbers.dtype, result.dtype);
  cast(part.program, result, numbers);
  part.run();
}

void variance_terms(nb::handle operation, nb::handle deviations, nb::handle squares,
                    nb::handle data, nb::handle ids, nb::handle means) {
  Part part(operation);
  const View values = input(data);
  segments::variance_terms(output_like(values, deviations), output_like(values, squares), values,
                           input(means), part.groups(ids));
  part.run();
}

void finish_variance(nb::handle operation, nb::handle out, nb::handle drifts, nb::handle squares,
                     nb::handle counts) {
  Part part(operation);
  const MutableView table = output(out);
  segments::finish_variance(part.program, table, part.request().op, output_like(table, drifts),
                            output_like(table, squares), input_like(table, counts),
                            part.request().options.ddof);
  part.run();
}

void log_sum_exp_terms(nb::handle operation, nb::handle powers, nb::handle data, nb::handle ids,
                       nb::handle maxima) {
  Part part(operation);
  const View values = input(data);
  segments::log_sum_exp_terms(output_like(values, powers), values, input(maxima), part.groups(ids));
  part.run();
}

void finish_log_sum_exp(nb::handle operation, nb::handle out, nb::handle sums, nb::handle maxima) {
  Part part(operation);
  const MutableView table = output(out);
  segments::finish_log_sum_exp(part.program, table, output_like(table, sums),
                               input_like(table, maxima));
  part.run();
}

nb::object softmax_sum_type(nb::handle operation, nb::handle data) {
  return to_python(name_of(Part(operation).softmax_rules(input(data)).sum_dtype));
}

void softmax_terms(nb::handle operation, nb::handle powers, nb::handle data, nb::handle ids,
                   nb::handle maxima) {
  Part part(operation);
  const View values = input(data);
  segments::softmax_terms(output_like(values, powers), values, input(maxima), part.groups(ids),
                          part.softmax_rules(values));
  part.run();
}

void finish_softmax(nb::handle operation, nb::handle out, nb::handle sums, nb::handle data,
                    nb::handle ids, nb::handle maxima) {
  Part part(operation);
  const View values = input(data);
  const View shifts = input(maxima);
  segments::finish_softmax(output_like(values, out), values, shifts, output_like(shifts, sums),
                           part.groups(ids), part.softmax_rules(values));
  part.run();
}

}  // namespace

void bind_blockwise(nb::module_& module) {
  module.def("state_bytes", state_bytes);
  module.def("sum_into_totals", sum_into_totals, nb::arg(), nb::arg().noconvert(), nb::arg(),
             nb::arg());
  module.def("merge_totals", merge_totals, nb::arg(), nb::arg().noconvert(), nb::arg(), nb::arg());
  module.def("finish_states", finish_states);
  module.def("convert_numbers", convert_numbers);
  module.def("variance_terms", variance_terms);
  module.def("finish_variance", finish_variance);
  module.def("log_sum_exp_terms", log_sum_exp_terms);
  module.def("finish_log_sum_exp", finish_log_sum_exp);
  module.def("softmax_sum_type", softmax_sum_type);
  module.def("softmax_terms", softmax_terms);
  module.def("finish_softmax", finish_softmax);
}

}  // namespace strew::python
