#include "strew/segments.hpp"

#include "arguments.hpp"
#include "arrays.hpp"
#include "base/fail.hpp"
#include "ops/gather_scatter.hpp"
#include "ops/segments/conversion.hpp"
#include "ops/segments/segments.hpp"
#include "overrides.hpp"
#include "results.hpp"
#include "running.hpp"
#include "runtime/steps.hpp"
#include "torch/threads.hpp"

// The segment functions and `gather_scatter`. `strew._dispatch.steps` makes their buffers, and
// `Options` crosses as `_core.Settings`.

namespace strew::python {
namespace {

void make_settings(Options* place, std::uintptr_t stream, nb::handle executor, nb::handle status,
                   nb::handle negative, nb::handle bounds, nb::handle accumulator, nb::handle nan,
                   nb::handle fill_value, nb::handle threads, nb::handle backend) {
  Options options;
  options.negative = read_enum<Negative>(negative, "negative");
  options.bounds = read_enum<Bounds>(bounds, "bounds");
  options.accumulator = read_accumulator(accumulator);
  options.nan = read_enum<Nan>(nan, "nan");
  if (!fill_value.is_none()) options.fill_value = read_scalar(fill_value, "fill_value");
  options.threads = read_threads(threads);
  options.backend = read_enum<Backend>(backend, "backend");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): frameworks hand out their streams as integers
  options.stream = reinterpret_cast<void*>(stream);
  options.executor = read_executor(executor);
  if (!status.is_none()) {
    options.index_status = static_cast<std::int32_t*>(output_view(status, "the status word").data);
  }
  apply_overrides(options);
  new (place) Options(options);
}

struct Segmented {
  MutableView out;
  View data;
  View ids;

  Segmented(nb::handle result, nb::handle values, nb::handle segments)
      : out(output_view(result, "out")),
        data(input_view(values, "data")),
        ids(input_view(segments, "ids")) {}

  void run(FunctionRef<void()> body) const { run_steps({out, data}, body); }
};

nb::tuple shape(nb::handle name, nb::handle data, nb::handle ids, nb::handle num_segments,
                const Options& options) {
  const std::string_view caller = read_text(name, "name");
  const View values = input_view(data, "data");
  const View segments = input_view(ids, "ids");
  const auto count = read_count(num_segments, "num_segments");
  Dims result;
  const auto find = [&] {
    result = segments::result_shape(caller, values, segments, count, options);
  };
  count ? find() : run_steps({segments}, find);
  return to_python(result);
}

void reduce(nb::handle out, nb::handle data, nb::handle ids, nb::handle op,
            const Options& options) {
  const Segmented views(out, data, ids);
  const Op reduction = read_enum<Op>(op, "op");
  views.run([&] { segment_reduce(views.out, views.data, views.ids, reduction, options); });
}

void find_extreme(nb::handle out, nb::handle data, nb::handle ids, bool maximum,
                  const Options& options) {
  const Segmented views(out, data, ids);
  const auto function = maximum ? segment_argmax : segment_argmin;
  views.run([&] { function(views.out, views.data, views.ids, options); });
}

void normalize(nb::handle out, nb::handle data, nb::handle ids, nb::handle num_segments, bool log,
               const Options& options) {
  const Segmented views(out, data, ids);
  const auto count = read_count(num_segments, "num_segments");
  const auto function = log ? segment_log_softmax : segment_softmax;
  views.run([&] { function(views.out, views.data, views.ids, count, options); });
}

void find_unique(UniqueIds* place, nb::handle ids, nb::handle num_segments,
                 const Options& options) {
  const View view = input_view(ids, "ids");
  const auto count = read_count(num_segments, "num_segments");
  run_steps({view}, [&] { new (place) UniqueIds(view, count, options); });
}

void write_unique(const UniqueIds& ids, nb::handle distinct, nb::handle ranks,
                  const Options& options) {
  copy(output_view(distinct, "the unique ids"), ids.sorted(), options, "coalesce");
  copy(output_view(ranks, "the ranks"), ids.inverse(), options, "coalesce");
  ids.note_use(options.stream);
}

nb::tuple sums_shape(const UniqueIds& ids, nb::handle data) {
  return to_python(
      segments::result_shape("coalesce", input_view(data, "data"), ids.inverse(), ids.size(), {}));
}

void sum_unique(const UniqueIds& ids, nb::handle unique_ids, nb::handle sums, nb::handle data,
                const Options& options) {
  const MutableView first = output_view(unique_ids, "the unique ids");
  const MutableView second = output_view(sums, "the sums");
  const View values = input_view(data, "data");
  run_steps({values}, [&] { coalesce(first, second, values, ids, options); });
}

// `include_self` is a bool, or None for the default.
Options with_zeros(Options options, nb::handle include_self) {
  if (include_self.is_none()) return options;
  options.include_zeros = options.include_self = static_cast<bool>(nb::bool_(include_self));
  return options;
}

nb::tuple row_start(nb::handle op, nb::handle include_self) {
  const ops::RowStart start = ops::row_start(read_enum<Op>(op, "op"), with_zeros({}, include_self));
  return nb::make_tuple(start.is_one ? 1 : 0, start.takes_part);
}

// For two dtypes that differ, even if both are opaque bytes of one size here.
void check_data_type(nb::handle data, nb::handle result) {
  segments::check_conversion(input_view(data, "data").dtype, input_view(result, "out").dtype);
}

void pass_messages(nb::handle out, bool out_is_new, nb::handle x, nb::handle source_index,
                   nb::handle target_index, nb::handle op, nb::handle weights,
                   nb::handle include_self, const Options& options) {
  Request request = ops::gather_scatter_request(
      output_view(out, "out"), input_view(x, "x"), input_view(source_index, "source_index"),
      input_view(target_index, "target_index"), read_enum<Op>(op, "op"), std::nullopt,
      with_zeros(options, include_self));
  if (!weights.is_none()) request.weights = input_view(weights, "weights");
  request.out_is_disposable = out_is_new;
  stop_if_observed({&request, 1}, true);
  Call call(request);
  run_or_explain(call, request.x.device);
}

}  // namespace

void bind_segments(nb::module_& module) {
  const auto named = [](const char* name) { return nb::arg(name).none(); };
  const auto any = nb::arg().none();
  nb::class_<Options>(module, "Settings")
      .def("__init__", make_settings, named("stream"), named("executor"), named("status"),
           named("negative"), named("bounds"), named("accumulator"), named("nan"),
           named("fill_value"), named("threads"), named("backend"));
  nb::class_<UniqueIds>(module, "UniqueIds")
      .def("__init__", find_unique, any, any, nb::arg())
      .def("__len__", &UniqueIds::size)
      .def("write", write_unique)
      .def("sums_shape", sums_shape)
      .def("coalesce", sum_unique);
  define(module, "segment_shape", shape);
  define(module, "segment_reduce", reduce);
  define(module, "check_segment_types", check_data_type);
  define(module, "row_start", row_start);
  define(module, "gather_scatter", pass_messages);
  module.def("segment_arg", find_extreme);
  define(module, "segment_softmax", normalize);
}

}  // namespace strew::python
