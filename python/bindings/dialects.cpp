#include <cstdint>
#include <optional>

#include "arguments.hpp"
#include "arrays.hpp"
#include "results.hpp"
#include "running.hpp"
#include "strew/dialects/jax.hpp"
#include "strew/dialects/numpy.hpp"
#include "strew/dialects/tensorflow.hpp"

// The parts of the dialects `jax`, `tensorflow` and `numpy` that are more than a row.

namespace strew::python {
namespace {

namespace jax = dialects::jax;
namespace numpy = dialects::numpy;
namespace tensorflow = dialects::tensorflow;

struct Views {
  MutableView out;
  View values;
  View indices;

  Views(nb::handle written, nb::handle read, nb::handle index)
      : out(output_view(written, "the array to write")),
        values(input_view(read, "the values")),
        indices(input_view(index, "the index")) {}

  void run(FunctionRef<void()> body) const { run_steps({out, values, indices}, body); }
};

nb::tuple jax_segment_shape(nb::handle data, nb::handle ids, nb::handle num_segments,
                            const Options& options) {
  return to_python(jax::segment_shape(input_view(data, "data"), input_view(ids, "segment_ids"),
                                      read_count(num_segments, "num_segments"), options));
}

void jax_segment(nb::handle out, nb::handle data, nb::handle ids, nb::handle op,
                 nb::handle bucket_size, nb::handle mode, const Options& options) {
  const Views in(out, data, ids);
  const Op reduction = read_enum<Op>(op, "op");
  const auto size = read_count(bucket_size, "bucket_size");
  const std::string_view text = read_text(mode, "mode");
  in.run([&] { jax::segment(in.out, in.values, in.indices, reduction, size, text, options); });
}

void tensorflow_scatter_nd(nb::handle out, nb::handle indices, nb::handle updates,
                           nb::handle policy, const Options& options) {
  const Views in(out, updates, indices);
  const std::string_view text = read_text(policy, "bad_indices_policy");
  in.run([&] { tensorflow::scatter_nd(in.out, in.indices, in.values, text, options); });
}

nb::tuple tensorflow_segment_shape(nb::handle data, nb::handle ids, nb::handle num_segments) {
  return to_python(tensorflow::unsorted_segment_shape(input_view(data, "data"),
                                                      input_view(ids, "segment_ids"),
                                                      read_integer(num_segments, "num_segments")));
}

void tensorflow_segment(nb::handle out, nb::handle data, nb::handle ids, nb::handle op,
                        const Options& options) {
  const Views in(out, data, ids);
  const Op reduction = read_enum<Op>(op, "op");
  in.run([&] { tensorflow::unsorted_segment(in.out, in.values, in.indices, reduction, options); });
}

void tensorflow_sqrt_n(nb::handle out, nb::handle data, nb::handle ids, const Options& options) {
  const Views in(out, data, ids);
  in.run([&] { tensorflow::unsorted_segment_sqrt_n(in.out, in.values, in.indices, options); });
}

void numpy_put(nb::handle a, nb::handle ind, nb::handle v, nb::handle mode,
               const Options& options) {
  const Views in(a, v, ind);
  const std::string_view text = read_text(mode, "mode");
  in.run([&] { numpy::put(in.out, in.indices, in.values, text, options); });
}

void numpy_put_flat(nb::handle arr, nb::handle indices, nb::handle values, const Options& options) {
  const Views in(arr, values, indices);
  in.run([&] { numpy::put_along_axis(in.out, in.indices, in.values, std::nullopt, options); });
}

void numpy_take_flat(nb::handle out, nb::handle arr, nb::handle indices, const Options& options) {
  const Views in(out, arr, indices);
  in.run([&] { numpy::take_along_axis(in.out, in.values, in.indices, std::nullopt, options); });
}

std::int64_t numpy_bincount_length(nb::handle x, nb::handle minlength, const Options& options) {
  return numpy::bincount_length(input_view(x, "x"), read_integer(minlength, "minlength"), options);
}

void numpy_bincount(nb::handle out, nb::handle x, nb::handle weights, const Options& options) {
  const MutableView bins = output_view(out, "the result");
  const View ids = input_view(x, "x");
  std::optional<View> values;
  if (!weights.is_none()) values = input_view(weights, "weights");
  run_steps({bins, ids}, [&] { numpy::bincount(bins, ids, values, options); });
}

}  // namespace

void bind_dialects(nb::module_& module) {
  define(module, "jax_segment_shape", jax_segment_shape);
  define(module, "jax_segment", jax_segment);
  define(module, "tensorflow_scatter_nd", tensorflow_scatter_nd);
  define(module, "tensorflow_segment_shape", tensorflow_segment_shape);
  define(module, "tensorflow_segment", tensorflow_segment);
  define(module, "tensorflow_sqrt_n", tensorflow_sqrt_n);
  define(module, "numpy_put", numpy_put);
  define(module, "numpy_put_flat", numpy_put_flat);
  define(module, "numpy_take_flat", numpy_take_flat);
  define(module, "numpy_bincount_length", numpy_bincount_length);
  define(module, "numpy_bincount", numpy_bincount);
}

}  // namespace strew::python
