#include "strew/dialects/onnx.hpp"

#include "base/fail.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "runtime/program.hpp"
#include "runtime/run.hpp"

namespace strew::dialects {
namespace onnx {
namespace {

using enum DType;

Op op_of(std::string_view reduction) {
  if (reduction.empty() || reduction == "none") return Op::set;
  for (const Op op : {Op::add, Op::mul, Op::max, Op::min, Op::mean}) {
    if (reduction == name_of(op)) return op;
  }
  fail_value("unknown reduction \"", reduction,
             R"("; use "none", "add", "mul", "max", "min" or "mean")");
}

void apply_reduction(Request& request) {
  request.op = op_of(request.mode);
  if (request.op != Op::mean) return;
  if (kComplex.contains(request.x.dtype))
    fail_type("the mean of ", request.x.dtype, " is not defined");
  request.options.accumulator = Accumulator::automatic;
}

void require_an_axis(const View& data) {
  if (data.rank() == 0) fail_value("data is 0-d, but needs at least one axis");
}

void canonicalize_scatter_nd(Request& request) {
  apply_reduction(request);
  request.batch_dims = 0;
  require_an_axis(request.x);
  require_updates_shape(request, nd_updates_shape(request));
}

void canonicalize_scatter_elements(Request& request) {
  apply_reduction(request);
  require_updates_shape(request, request.indices.shape);
}

// The cache form checks the rest.
void canonicalize_tensor_scatter(Request& request) {
  const Dims& cache = request.x.shape;
  const Dims& update = request.updates.shape;
  if (request.mode == "circular") {
    // A ring of no positions has nothing to wrap round, and nothing to write.
    request.options.bounds = cache.contains(0) ? Bounds::drop : Bounds::periodic;
    request.quirks.refuse_negative = true;
  } else if (!request.mode.empty() && request.mode != "linear") {
    fail_value("unknown mode \"", request.mode, R"("; use "linear" or "circular")");
  }
  if (cache.empty() || update.empty()) return;
  if (update[0] != cache[0]) {
    fail_value("update has ", update[0], " batch entries, but the cache has ", cache[0]);
  }
  if (request.indices.shape != Dims{cache[0]}) {
    fail_value("write_indices has shape ", request.indices.shape,
               ", but needs one index for each of the ", cache[0], " batch entries");
  }
}

void canonicalize_gather_nd(Request& request) { require_an_axis(request.x); }

constexpr Operator operator_for(std::string_view name, Direction direction, Form form,
                                void (*canonicalize)(Request&) = nullptr) {
  return {.name = name,
          .direction = direction,
          .form = form,
          .accumulator = Accumulator::element,
          .quirks = {.replace_stored_nan = true},
          .element_types = kAllTypes - DTypeSet{float8_e4m3fn, float8_e5m2},
          .index_types = {int32, int64},
          .advice = "ONNX has no way to skip it, so correct the index",
          .target_name = "data",
          .indices_name = "indices",
          .canonicalize = canonicalize};
}

constexpr Operator kScatterNd =
    operator_for("onnx.scatter_nd", Direction::scatter, Form::nd, canonicalize_scatter_nd);
constexpr Operator kScatterElements = operator_for("onnx.scatter_elements", Direction::scatter,
                                                   Form::elements, canonicalize_scatter_elements);
constexpr Operator kGather = operator_for("onnx.gather", Direction::gather, Form::slices);
constexpr Operator kGatherNd =
    operator_for("onnx.gather_nd", Direction::gather, Form::nd, canonicalize_gather_nd);
constexpr Operator kGatherElements =
    operator_for("onnx.gather_elements", Direction::gather, Form::elements);

constexpr Operator kTensorScatter{
    .name = "onnx.tensor_scatter",
    .form = Form::cache,
    .op = Op::set,
    .negative = Negative::out_of_range,
    .index_types = {int64},
    .advice = "no write index may be negative, and only mode=\"circular\" wraps past the end",
    .indices_name = "write_indices",
    .canonicalize = canonicalize_tensor_scatter};

}  // namespace

void scatter_nd(const MutableView& output, const View& data, const View& indices,
                const View& updates, std::string_view reduction, const Options& execution) {
  run_on(kScatterNd, output, data, indices, updates,
         {.mode = reduction, .options = execution_only(execution)});
}

void scatter_elements(const MutableView& output, const View& data, const View& indices,
                      const View& updates, int axis, std::string_view reduction,
                      const Options& execution) {
  run_on(kScatterElements, output, data, indices, updates,
         {.axis = axis, .mode = reduction, .options = execution_only(execution)});
}

void tensor_scatter(const MutableView& present_cache, const View& past_cache, const View& update,
                    const std::optional<View>& write_indices, int axis, std::string_view mode,
                    const Options& execution) {
  named(kTensorScatter.name, [&] {
    Program program(kTensorScatter.name, past_cache.device, execution);
    const Dims batch{past_cache.rank() > 0 ? past_cache.shape[0] : 0};
    const Scalar zero(std::int64_t{0});
    program.add({.row = &kTensorScatter,
                 .out = present_cache,
                 .x = past_cache,
                 .indices = write_indices ? *write_indices : program.constant(zero, batch),
                 .updates = update,
                 .axis = axis,
                 .mode = mode,
                 .options = execution_only(execution)});
    program.run();
  });
}

void gather(const MutableView& output, const View& data, const View& indices, int axis,
            const Options& execution) {
  run_on(kGather, output, data, indices, {.axis = axis, .options = execution_only(execution)});
}

void gather_nd(const MutableView& output, const View& data, const View& indices, int batch_dims,
               const Options& execution) {
  run_on(kGatherNd, output, data, indices,
         {.batch_dims = batch_dims, .options = execution_only(execution)});
}

void gather_elements(const MutableView& output, const View& data, const View& indices, int axis,
                     const Options& execution) {
  run_on(kGatherElements, output, data, indices,
         {.axis = axis, .options = execution_only(execution)});
}

}  // namespace onnx

std::span<const Operator> onnx_operators() {
  static constexpr Operator kOperators[] = {onnx::kScatterNd,     onnx::kScatterElements,
                                            onnx::kTensorScatter, onnx::kGather,
                                            onnx::kGatherNd,      onnx::kGatherElements};
  return kOperators;
}

}  // namespace strew::dialects
