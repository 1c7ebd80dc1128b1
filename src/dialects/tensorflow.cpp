#include "strew/dialects/tensorflow.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "ops/segments/ids.hpp"
#include "runtime/run.hpp"
#include "runtime/shapes.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace tensorflow {
namespace {

using enum DType;

constexpr std::int64_t kDepthLimit = 7;
constexpr DTypeSet kReals = kIntegers | kFloats;
constexpr DTypeSet kNumbersAndBool = kNumbers | DTypeSet{boolean};
constexpr std::string_view kPolicyAdvice = "pass bad_indices_policy=\"IGNORE\" to skip it";

void apply_policy(Request& request) {
  const std::string_view policy = request.mode;
  if (policy == "IGNORE") {
    request.options.bounds = Bounds::drop;
  } else if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR") {
    fail_value("unknown bad_indices_policy \"", policy, R"("; use "DEFAULT", "ERROR" or "IGNORE")");
  }
}

void canonicalize_scatter(Request& request) {
  const Dims& indices = request.indices.shape;
  apply_policy(request);
  request.batch_dims = 0;
  // The one flat list that TensorFlow takes is an empty one, for a tensor with no rows.
  if (indices == Dims{0} && request.x.rank() > 0 && request.x.shape[0] == 0) {
    request.indices = expand_dims(request.indices, 1);
  }
  if (indices.size() < 2) {
    fail_value("indices has shape ", indices,
               ", but needs two axes or more; [[i, j]] is one tuple");
  }
  const std::int64_t depth = tuple_depth(request.x.shape, indices);
  if (depth < 1 || depth > kDepthLimit) {
    fail_value("the index tuples name ", depth, " axes (valid: 1 to ", kDepthLimit, ")");
  }
  require_updates_shape(request, nd_updates_shape(request));
  if (request.x.shape.contains(0) && !indices.contains(0)) {
    fail_value("there are indices, but the tensor, of shape ", request.x.shape, ", is empty");
  }
}

// The nd form checks the rest.
void canonicalize_gather(Request& request) {
  const Dims& params = request.x.shape;
  const Dims& indices = request.indices.shape;
  apply_policy(request);
  if (request.batch_dims >= params.size()) {
    fail_value("params has shape ", params, ", but needs an axis after its ", request.batch_dims,
               " batch axes");
  }
  if (indices.empty() || std::find(indices.begin(), indices.end() - 1, 0) != indices.end() - 1) {
    return;
  }
  if (params.contains(0)) {
    fail_value("there are indices, but params, of shape ", params, ", is empty");
  }
  if (indices.back() > kDepthLimit - request.batch_dims) {
    fail_value("batch_dims is ", request.batch_dims, " and the index tuples name ", indices.back(),
               " more axes, but together they may come to at most ", kDepthLimit);
  }
}

void canonicalize_segment(Request& request) {
  const Op op = request.op;
  const DType dtype = request.x.dtype;
  request.axis = 0;
  if (op == Op::set || op == Op::sub || op == Op::div || op > Op::mean) {
    fail_value("TensorFlow has no segment reduction with op ", op);
  }
  request.quirks.mean_divides_by_root = request.quirks.mean_narrows_sum = request.mode == "sqrt_n";
  if (request.quirks.mean_divides_by_root && !kFloats.contains(dtype)) {
    fail_type("data has dtype ", dtype, ", but sqrt_n takes ", kFloats);
  }
  if (op == Op::mean && !kFloats.contains(dtype)) {
    fail_type("the mean of ", dtype, " has no result of that dtype; take the sum and divide it");
  }
  if (request.indices.dtype == int16 && op != Op::add && op != Op::mean) {
    fail_type("segment_ids have dtype int16, but for op ", op, " must be int32 or int64");
  }
  segments::check_ids_lead_data(request.indices, request.updates, "segment_ids");
}

Scalar start_of(Request& request) {
  const DType dtype = request.x.dtype;
  if (request.op == Op::min && kReals.contains(dtype)) return highest_of(dtype);
  if (request.op == Op::max && kReals.contains(dtype)) return lowest_of(dtype);
  return scalar_of(dtype, request.op == Op::mul ? 1 : 0);
}

std::int64_t refuse_to_count(const Request& /*request*/) {
  fail_type("num_segments is missing, but must be an integer");
}

constexpr Operator scatter_operator(std::string_view name, Op op, DTypeSet element_types) {
  return {.name = name,
          .form = Form::nd,
          .op = op,
          .negative = Negative::out_of_range,
          .accumulator = Accumulator::element,
          .nan = Nan::skip,
          .element_types = element_types,
          .index_types = {int32, int64},
          .advice = kPolicyAdvice,
          .target_name = "the tensor",
          .canonicalize = canonicalize_scatter};
}

constexpr Operator kTensorScatters[] = {
    scatter_operator("tensorflow.tensor_scatter_nd_update", Op::set, kNumbersAndBool),
    scatter_operator("tensorflow.tensor_scatter_nd_add", Op::add, kNumbers),
    scatter_operator("tensorflow.tensor_scatter_nd_sub", Op::sub, kNumbers),
    scatter_operator("tensorflow.tensor_scatter_nd_min", Op::min, kReals),
    scatter_operator("tensorflow.tensor_scatter_nd_max", Op::max, kReals)};

constexpr Operator kScatterNd = [] {
  Operator op_def = scatter_operator("tensorflow.scatter_nd", Op::add, kNumbersAndBool);
  op_def.data_name = "updates";
  op_def.size_name = "an extent";
  op_def.start = start_of;
  return op_def;
}();

constexpr Operator kGatherNd{.name = "tensorflow.gather_nd",
                             .direction = Direction::gather,
                             .form = Form::nd,
                             .negative = Negative::out_of_range,
                             .index_types = {int16, int32, int64},
                             .advice = kPolicyAdvice,
                             .target_name = "params",
                             .canonicalize = canonicalize_gather};

constexpr Operator kSegment{.name = "tensorflow.unsorted_segment",
                            .negative = Negative::drop,
                            .accumulator = Accumulator::element,
                            .quirks = {.mean_omits_self_from_count = true},
                            .element_types = kNumbers,
                            .index_types = {int16, int32, int64},
                            .advice = "raise num_segments, or make the id negative to skip it",
                            .target_name = "the result",
                            .indices_name = "segment_ids",
                            .canonicalize = canonicalize_segment,
                            .segment_axes = segments::leading_axes,
                            .count = refuse_to_count,
                            .start = start_of};

void reduce_segments(const MutableView& out, const View& data, const View& segment_ids, Op op,
                     std::string_view mode, const Options& execution) {
  Call({.row = &kSegment,
        .out = out,
        .indices = segment_ids,
        .updates = data,
        .op = op,
        .mode = mode,
        .omits_x = true,
        .size = out.rank() > 0 ? out.shape[0] : 0,
        .options = named(kSegment.name, [&] { return execution_only(execution); })})
      .run();
}

}  // namespace

void tensor_scatter_nd(const MutableView& out, const View& tensor, const View& indices,
                       const View& updates, Op op, std::string_view bad_indices_policy,
                       const Options& execution) {
  const Operator* op_def = std::ranges::find(kTensorScatters, op, &Operator::op);
  if (op_def == std::end(kTensorScatters)) {
    fail_value("tensorflow.tensor_scatter_nd: op must be set, add, sub, min or max");
  }
  run_on(*op_def, out, tensor, indices, updates,
         {.mode = bad_indices_policy, .options = execution_only(execution)});
}

void scatter_nd(const MutableView& out, const View& indices, const View& updates,
                std::string_view bad_indices_policy, const Options& execution) {
  Call({.row = &kScatterNd,
        .out = out,
        .indices = indices,
        .updates = updates,
        .mode = bad_indices_policy,
        .omits_x = true,
        .options = execution_only(execution)})
      .run();
}

void gather_nd(const MutableView& out, const View& params, const View& indices, int batch_dims,
               std::string_view bad_indices_policy, const Options& execution) {
  run_on(
      kGatherNd, out, params, indices,
      {.batch_dims = batch_dims, .mode = bad_indices_policy, .options = execution_only(execution)});
}

Dims unsorted_segment_shape(const View& data, const View& segment_ids, std::int64_t num_segments) {
  return named(kSegment.name, [&] {
    segments::check_ids_lead_data(segment_ids, data, "segment_ids");
    return table_shape({.row = &kSegment,
                        .indices = segment_ids,
                        .updates = data,
                        .omits_x = true,
                        .size = num_segments});
  });
}

void unsorted_segment(const MutableView& out, const View& data, const View& segment_ids, Op op,
                      const Options& execution) {
  reduce_segments(out, data, segment_ids, op, "", execution);
}

void unsorted_segment_sqrt_n(const MutableView& out, const View& data, const View& segment_ids,
                             const Options& execution) {
  reduce_segments(out, data, segment_ids, Op::mean, "sqrt_n", execution);
}

}  // namespace tensorflow

std::span<const Operator> tensorflow_operators() {
  using namespace tensorflow;
  static constexpr Operator kOperators[] = {
      kTensorScatters[0], kTensorScatters[1], kTensorScatters[2], kTensorScatters[3],
      kTensorScatters[4], kScatterNd,         kGatherNd,          kSegment};
  return kOperators;
}

}  // namespace strew::dialects
