#include <cstdint>
#include <optional>

#include "arguments.hpp"
#include "arrays.hpp"
#include "core/fail.hpp"
#include "module.hpp"
#include "overrides.hpp"
#include "strew/dialects/jax.hpp"
#include "strew/dialects/numpy.hpp"
#include "strew/dialects/tensorflow.hpp"

// The dialects' calls that are more than one row of the table. Those that do the work take their
// output first and a CUDA stream last, as `strew.dialects._arguments` passes them.

namespace strew::python {
namespace {

using nb::handle;

template <class Tensor = View>
Tensor view_of(handle buffer, std::string_view name) {
  Tensor view;
  read_view(buffer, name, view);
  return view;
}

std::optional<std::int64_t> optional_integer(handle number, std::string_view name) {
  if (number.is_none()) return std::nullopt;
  return read_integer(number, name);
}

// Calls `work(out, options)` without the GIL.
template <class Work>
void run(handle out, handle stream, const Work& work) {
  const auto target = view_of<MutableView>(out, "the array to write");
  Options options;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks hand out their streams as integers
  options.stream = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(stream));
  apply_overrides(options);
  const nb::gil_scoped_release released;
  work(target, options);
}

nb::tuple jax_segment_shape(handle data, handle ids, handle num_segments) {
  return to_python(dialects::jax::segment_shape(view_of(data, "data"), view_of(ids, "segment_ids"),
                                                optional_integer(num_segments, "num_segments")));
}

void jax_segment(handle out, handle data, handle ids, handle op, handle bucket_size, handle mode,
                 handle stream) {
  run(out, stream,
      [data = view_of(data, "data"), ids = view_of(ids, "segment_ids"),
       op = read_enum<Op>(op, "op"), size = optional_integer(bucket_size, "bucket_size"),
       mode = read_text(mode, "mode")](const MutableView& target, const Options& options) {
        dialects::jax::segment(target, data, ids, op, size, mode, options);
      });
}

void tensorflow_scatter_nd(handle out, handle indices, handle updates, handle policy,
                           handle stream) {
  run(out, stream,
      [indices = view_of(indices, "indices"), updates = view_of(updates, "updates"),
       policy = read_text(policy, "bad_indices_policy")](const MutableView& target,
                                                         const Options& options) {
        dialects::tensorflow::scatter_nd(target, indices, updates, policy, options);
      });
}

nb::tuple tensorflow_segment_shape(handle data, handle ids, handle num_segments) {
  return to_python(dialects::tensorflow::unsorted_segment_shape(
      view_of(data, "data"), view_of(ids, "segment_ids"),
      read_integer(num_segments, "num_segments")));
}

void tensorflow_segment(handle out, handle data, handle ids, handle op, handle stream) {
  run(out, stream,
      [data = view_of(data, "data"), ids = view_of(ids, "segment_ids"),
       op = read_enum<Op>(op, "op")](const MutableView& target, const Options& options) {
        dialects::tensorflow::unsorted_segment(target, data, ids, op, options);
      });
}

void tensorflow_segment_sqrt_n(handle out, handle data, handle ids, handle stream) {
  run(out, stream,
      [data = view_of(data, "data"), ids = view_of(ids, "segment_ids")](const MutableView& target,
                                                                        const Options& options) {
        dialects::tensorflow::unsorted_segment_sqrt_n(target, data, ids, options);
      });
}

void numpy_put(handle a, handle ind, handle v, handle mode, handle stream) {
  run(a, stream,
      [ind = view_of(ind, "ind"), v = view_of(v, "v"), mode = read_text(mode, "mode")](
          const MutableView& target, const Options& options) {
        dialects::numpy::put(target, ind, v, mode, options);
      });
}

void numpy_put_flat(handle arr, handle indices, handle values, handle stream) {
  run(arr, stream,
      [indices = view_of(indices, "indices"), values = view_of(values, "values")](
          const MutableView& target, const Options& options) {
        dialects::numpy::put_along_axis(target, indices, values, std::nullopt, options);
      });
}

void numpy_take_flat(handle out, handle arr, handle indices, handle stream) {
  run(out, stream,
      [arr = view_of(arr, "arr"), indices = view_of(indices, "indices")](const MutableView& target,
                                                                         const Options& options) {
        dialects::numpy::take_along_axis(target, arr, indices, std::nullopt, options);
      });
}

std::int64_t numpy_bincount_length(handle x, handle minlength) {
  return dialects::numpy::bincount_length(view_of(x, "x"), read_integer(minlength, "minlength"));
}

void numpy_bincount(handle out, handle x, handle weights, handle stream) {
  run(out, stream,
      [x = view_of(x, "x"),
       weights = weights.is_none() ? std::nullopt : std::optional(view_of(weights, "weights"))](
          const MutableView& target, const Options& options) {
        dialects::numpy::bincount(target, x, weights, options);
      });
}

// Lets every argument be `None`, so that its reader is the one to judge it.
template <class Result, class... Handles>
void define(nb::module_& module, const char* name, Result (*function)(Handles...)) {
  module.def(name, function, (static_cast<void>(sizeof(Handles)), nb::arg().none())...);
}

}  // namespace

void bind_dialects(nb::module_& module) {
  define(module, "jax_segment_shape", jax_segment_shape);
  define(module, "jax_segment", jax_segment);
  define(module, "tensorflow_scatter_nd", tensorflow_scatter_nd);
  define(module, "tensorflow_segment_shape", tensorflow_segment_shape);
  define(module, "tensorflow_segment", tensorflow_segment);
  define(module, "tensorflow_segment_sqrt_n", tensorflow_segment_sqrt_n);
  define(module, "numpy_put", numpy_put);
  define(module, "numpy_put_flat", numpy_put_flat);
  define(module, "numpy_take_flat", numpy_take_flat);
  define(module, "numpy_bincount_length", numpy_bincount_length);
  define(module, "numpy_bincount", numpy_bincount);
}

}  // namespace strew::python
