#include "strew/dialects/torch.hpp"

#include <cstring>

#include "arguments.hpp"
#include "arrays.hpp"
#include "dialects/torch_number.hpp"
#include "results.hpp"
#include "running.hpp"
#include "strew/dialects/torch_scatter.hpp"

// The parts of the dialects `torch` and `torch_scatter` that are more than a row.

namespace strew::python {
namespace {

namespace torch = dialects::torch;
namespace package = dialects::torch_scatter;

// `element` is a 0-d NumPy array.
void to_element(nb::handle element, nb::handle number) {
  const MutableView result = output_view(element, "element");
  const Scalar converted = torch::to_element(read_scalar(number, "values"), result.dtype);
  std::memcpy(result.data, converted.bytes.data(), static_cast<std::size_t>(size_of(result.dtype)));
}

void scatter_value(nb::handle out, nb::handle input, nb::handle dim, nb::handle index,
                   nb::handle value, nb::handle reduce, const Options& options) {
  const MutableView result = output_view(out, "the tensor to write");
  const View x = input_view(input, "input");
  const View where = input_view(index, "index");
  const int axis = read_axis(dim, "dim");
  const Scalar number = read_scalar(value, "value");
  const std::string_view mode = read_text(reduce, "reduce");
  run_steps({x, where}, [&] { torch::scatter(result, x, axis, where, number, mode, options); });
}

void index_add(nb::handle out, nb::handle input, nb::handle dim, nb::handle index,
               nb::handle source, nb::handle alpha, const Options& options) {
  const MutableView result = output_view(out, "the tensor to write");
  const View x = input_view(input, "input");
  const View where = input_view(index, "index");
  const View slices = input_view(source, "source");
  const int axis = read_axis(dim, "dim");
  const Scalar factor = read_scalar(alpha, "alpha");
  run_steps({x, slices},
            [&] { torch::index_add(result, x, axis, where, slices, factor, options); });
}

// What the functions of torch_scatter share. `index` is `indptr` in some.
struct Indexed {
  View src;
  View index;
  int dim;

  Indexed(nb::handle source, nb::handle indices, nb::handle axis)
      : src(input_view(source, "src")),
        index(input_view(indices, "index")),
        dim(read_axis(axis, "dim")) {}
};

nb::tuple shape(nb::handle function, nb::handle src, nb::handle index, nb::handle dim,
                nb::handle dim_size, const Options& options) {
  const std::string_view name = read_text(function, "function");
  const Indexed in(src, index, dim);
  const auto size = read_count(dim_size, "dim_size");
  const auto find = [&] {
    if (name == "scatter") return package::scatter_shape(in.src, in.index, in.dim, size, options);
    if (name == "segment_coo") return package::segment_coo_shape(in.src, in.index, size, options);
    if (name == "segment_csr") return package::segment_csr_shape(in.src, in.index);
    if (name == "gather_coo") return package::gather_coo_shape(in.src, in.index);
    return package::gather_csr_shape(in.src, in.index, options);
  };
  if (size) return to_python(find());
  Dims result;
  run_steps({in.index}, [&] { result = find(); });
  return to_python(result);
}

void run(nb::handle function, nb::handle out, bool given, nb::handle arg, nb::handle src,
         nb::handle index, nb::handle dim, nb::handle reduce, const Options& options) {
  const std::string_view name = read_text(function, "function");
  const std::string_view mode = read_text(reduce, "reduce");
  const Indexed in(src, index, dim);
  package::Output output{output_view(out, "out"), given};
  if (!arg.is_none()) output.arg = output_view(arg, "arg");
  run_steps({output.values, in.src}, [&] {
    if (name == "scatter") return package::scatter(output, in.src, in.index, in.dim, mode, options);
    if (name == "segment_coo") return package::segment_coo(output, in.src, in.index, mode, options);
    if (name == "segment_csr") return package::segment_csr(output, in.src, in.index, mode, options);
    if (name == "gather_coo") return package::gather_coo(output.values, in.src, in.index, options);
    package::gather_csr(output, in.src, in.index, options);
  });
}

// The logarithm is taken if there is an `eps`.
void softmax(nb::handle out, nb::handle src, nb::handle index, nb::handle dim, nb::handle eps,
             nb::handle dim_size, const Options& options) {
  const MutableView result = output_view(out, "out");
  const Indexed in(src, index, dim);
  const auto size = read_count(dim_size, "dim_size");
  const bool log = !eps.is_none();
  const double epsilon = log ? nb::cast<double>(eps) : 0;
  run_steps({in.src}, [&] {
    if (!log) return package::scatter_softmax(result, in.src, in.index, in.dim, size, options);
    package::scatter_log_softmax(result, in.src, in.index, in.dim, epsilon, size, options);
  });
}

}  // namespace

void bind_torch_dialects(nb::module_& module) {
  module.def("torch_to_element", to_element);
  define(module, "torch_scatter_value", scatter_value);
  define(module, "torch_index_add", index_add);
  define(module, "torch_scatter_shape", shape);
  define(module, "torch_scatter_run", run);
  define(module, "torch_scatter_softmax", softmax);
}

}  // namespace strew::python
