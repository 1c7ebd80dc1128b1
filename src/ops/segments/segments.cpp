#include "strew/segments.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/registry.hpp"
#include "base/execution_options.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "ops/segments/groups.hpp"
#include "ops/segments/segments.hpp"
#include "runtime/shapes.hpp"
#include "spec/planned_index.hpp"
#include "spec/reduction.hpp"

namespace strew {
namespace segments {
namespace {

Scalar fill_value(const Options& options, const Scalar& fallback) {
  const DType dtype = fallback.dtype;
  if (!options.fill_value) return fallback;
  if (options.fill_value->dtype != dtype) {
    fail_type("fill_value has dtype ", options.fill_value->dtype, ", but the result has ", dtype,
              "; cast one to the other");
  }
  return *options.fill_value;
}

Scalar empty_segment(Request& request) {
  return fill_value(request.options, empty_result_of(request.op, request.x.dtype));
}

// `x` holds what the empty segments give.
void canonicalize_reduce(Request& request) {
  const View& data = request.updates;
  check_ids_lead_data(request.indices, data, "ids");
  Dims shape(data.shape.begin() + request.indices.rank(), data.shape.end());
  shape.insert(0, request.x.rank() > 0 ? request.x.shape[0] : 0);
  if (request.x.shape != shape) {
    fail_value("out has shape ", request.x.shape, ", but the result has shape ", shape);
  }
  if (request.op == Op::sub || request.op == Op::div) {
    fail_value("op ", request.op, " needs a value to start from; use scatter");
  }
  request.axis = 0;
  request.options.include_self = false;
}

// Among segment ids, -1 usually marks padding, and must not join the last segment.
constexpr Operator kReduce{.name = "segment_reduce",
                           .native = true,
                           .negative = Negative::out_of_range,
                           .target_name = "the table of segments",
                           .indices_name = "ids",
                           .canonicalize = canonicalize_reduce,
                           .converts_data = true,
                           .segment_axes = leading_axes,
                           .count = count_ids,
                           .start = empty_segment};

// The second half of `coalesce`, whose ids are ranks among the distinct ones. They have been
// checked, so no GPU need be waited for.
constexpr Operator kSumByRank = [] {
  Operator op_def = kReduce;
  op_def.name = "coalesce/by_rank";
  op_def.op = Op::add;
  op_def.negative = Negative::drop;
  op_def.bounds = Bounds::drop;
  return op_def;
}();

constexpr GroupOperators kGroups(kReduce);

Groups checked_groups(const Request& request, DTypeSet types, Program& program) {
  const View& data = request.x;
  check_view(data, "data");
  check_on(data.device, request.indices, "ids");
  if (!types.contains(data.dtype)) {
    fail_type("data has dtype ", data.dtype, ", but must be one of ", types);
  }
  check_ids_lead_data(request.indices, data, "ids");
  return {program, kGroups, request.indices, 0, request.options};
}

// Returns the table of each segment's minimum or maximum.
View extremes(const Request& request, Op op, const Groups& groups) {
  const View& data = request.x;
  const MutableView table = groups.program.temporary(data.dtype, table_shape(request));
  groups.reduce(table, groups.program.constant(identity_of(op, data.dtype), table.shape), data, op);
  return table;
}

template <Op Extreme>
void find_positions(const Request& request, Program& program) {
  const Groups groups =
      checked_groups(request, kIntegers | kFloats | DTypeSet{DType::boolean}, program);
  check_result(request.out, DType::int64, table_shape(request), program.device(), "out");
  groups.find(request.out, request.x, extremes(request, Extreme, groups), Equality::identity, -1);
}

// The type in which `op` would hold a running value of `data`, were it not exact.
DType running_type(const View& data, Op op, const Options& options) {
  Request request{.row = &kReduce, .x = data, .op = op, .options = options};
  if (options.accumulator == Accumulator::unset || options.accumulator == Accumulator::exact)
    request.options.accumulator = Accumulator::automatic;
  return validated_reduction(request).running;
}

template <bool Log>
void normalize(const Request& request, Program& program) {
  const View& data = request.x;
  const Options& options = request.options;
  const Groups groups = checked_groups(request, kFloats, program);
  check_result(request.out, data.dtype, data.shape, data.device, "out");
  const bool is_exact = options.accumulator == Accumulator::exact;
  const double skipped = Log ? -std::numeric_limits<double>::infinity() : 0;
  const SoftmaxRules rules{.log = Log,
                           .compute_dtype = running_type(data, Op::add, options),
                           .sum_dtype = running_type(data, is_exact ? Op::add : Op::mean, options),
                           .accumulator = is_exact ? Accumulator::exact : Accumulator::element,
                           .fill = to_double(fill_value(options, scalar_of(data.dtype, skipped)))};
  softmax(request.out, data, extremes(request, Op::max, groups), groups, rules);
}

// The argmax, argmin and softmax operators, which read their data as `x`.
constexpr Operator within_segments(std::string_view name, void (*expand)(const Request&, Program&),
                                   Outputs outputs) {
  return {.name = name,
          .native = true,
          .direction = Direction::gather,
          .negative = kReduce.negative,
          .indices_name = kReduce.indices_name,
          .outputs = outputs,
          .keeps_shape = outputs == Outputs::values,
          .segment_axes = leading_axes,
          .count = count_ids,
          .expand = expand};
}

constexpr Operator kArgmax =
    within_segments("segment_argmax", find_positions<Op::max>, Outputs::positions);
constexpr Operator kArgmin =
    within_segments("segment_argmin", find_positions<Op::min>, Outputs::positions);
constexpr Operator kSoftmax = within_segments("segment_softmax", normalize<false>, Outputs::values);
constexpr Operator kLogSoftmax =
    within_segments("segment_log_softmax", normalize<true>, Outputs::values);

Request request_for(const Operator& op_def, const MutableView& out, const View& data,
                    const View& ids, std::optional<std::int64_t> size, const Options& options) {
  return {.row = &op_def, .out = out, .x = data, .indices = ids, .size = size, .options = options};
}

Request reduction_of(const MutableView& out, const View& data, const View& ids, Op op,
                     const Options& options) {
  return {.row = &kReduce,
          .out = out,
          .indices = ids,
          .updates = data,
          .op = op,
          .omits_x = true,
          .options = options};
}

}  // namespace

std::span<const Operator> definitions() {
  static constexpr Operator kOperators[] = {kReduce,  kArgmax,     kArgmin,
                                            kSoftmax, kLogSoftmax, kSumByRank};
  return kOperators;
}

SegmentAxes leading_axes(const Request& request) {
  return {0, std::min(request.indices.rank(), data_of(request).rank())};
}

void check_ids_lead_data(const View& ids, const View& data, std::string_view ids_name) {
  if (ids.rank() > data.rank() ||
      !std::equal(ids.shape.begin(), ids.shape.end(), data.shape.begin())) {
    fail_value("data has shape ", data.shape, ", but must begin with the shape of ", ids_name, ", ",
               ids.shape);
  }
}

std::int64_t count_ids(const Request& request) {
  const View& ids = ids_of(request);
  check_view(ids, "ids");
  if (!kIntegers.contains(ids.dtype)) {
    fail_type("ids have dtype ", ids.dtype, ", but must be integers");
  }
  if (ids.plan != nullptr && ids.plan->size.size() == 1) return ids.plan->size[0];
  if (ids.shape.contains(0)) return 0;
  const auto id = backend_for({ids}, request.options).largest_id(ids, request.options);
  if (!id) return 0;
  if (std::cmp_greater_equal(*id, std::numeric_limits<std::int64_t>::max())) {
    fail_value("the largest id is ", *id,
               ", and no result can have that many segments; give their number");
  }
  return static_cast<std::int64_t>(*id) + 1;
}

}  // namespace segments

using namespace segments;

std::int64_t count_segments(const View& ids, const Options& options) {
  return named("count_segments",
               [&] { return count_ids({.row = &kReduce, .indices = ids, .options = options}); });
}

Dims segment_shape(const View& data, const View& ids, std::optional<std::int64_t> num_segments,
                   const Options& options) {
  return named("segment_shape", [&] {
    Request request = request_for(kArgmax, {}, data, ids, num_segments, options);
    find_size(request);
    const Dims shape = table_shape(request);
    check_ids_lead_data(ids, data, "ids");
    return shape;
  });
}

void segment_reduce(const MutableView& out, const View& data, const View& ids, Op op,
                    const Options& options) {
  run_once(reduction_of(out, data, ids, op, options));
}

void segment_argmax(const MutableView& out, const View& data, const View& ids,
                    const Options& options) {
  run_once(request_for(kArgmax, out, data, ids, {}, options));
}

void segment_argmin(const MutableView& out, const View& data, const View& ids,
                    const Options& options) {
  run_once(request_for(kArgmin, out, data, ids, {}, options));
}

void segment_softmax(const MutableView& out, const View& data, const View& ids,
                     std::optional<std::int64_t> num_segments, const Options& options) {
  run_once(request_for(kSoftmax, out, data, ids, num_segments, options));
}

void segment_log_softmax(const MutableView& out, const View& data, const View& ids,
                         std::optional<std::int64_t> num_segments, const Options& options) {
  run_once(request_for(kLogSoftmax, out, data, ids, num_segments, options));
}

void coalesce(const MutableView& unique_ids, const MutableView& sums, const View& data,
              const UniqueIds& ids, const Options& options) {
  prepare_coalesce(unique_ids, sums, data, ids, options).run();
}

Routine prepare_segment_reduce(const MutableView& out, const View& data, const View& ids, Op op,
                               const Options& options) {
  return Call(reduction_of(out, data, ids, op, options));
}

Routine prepare_segment_argmax(const MutableView& out, const View& data, const View& ids,
                               const Options& options) {
  return Call(request_for(kArgmax, out, data, ids, {}, options));
}

Routine prepare_segment_argmin(const MutableView& out, const View& data, const View& ids,
                               const Options& options) {
  return Call(request_for(kArgmin, out, data, ids, {}, options));
}

Routine prepare_segment_softmax(const MutableView& out, const View& data, const View& ids,
                                std::optional<std::int64_t> num_segments, const Options& options) {
  return Call(request_for(kSoftmax, out, data, ids, num_segments, options));
}

Routine prepare_segment_log_softmax(const MutableView& out, const View& data, const View& ids,
                                    std::optional<std::int64_t> num_segments,
                                    const Options& options) {
  return Call(request_for(kLogSoftmax, out, data, ids, num_segments, options));
}

Routine prepare_coalesce(const MutableView& unique_ids, const MutableView& sums, const View& data,
                         const UniqueIds& ids, const Options& options) {
  return named(kSumByRank.name, [&] {
    const View sorted = ids.sorted();
    check_view(data, "data");
    check_on(data.device, sorted, "ids");
    check_ids_lead_data(ids.inverse(), data, "ids");
    check_result(unique_ids, sorted.dtype, sorted.shape, data.device, "unique_ids");

    Request sum = reduction_of(sums, data, ids.inverse(), Op::add, execution_options(options));
    sum.size = ids.size();
    sum.row = &kSumByRank;
    sum.options.accumulator = options.accumulator;
    sum.options.nan = options.nan;
    check_result(sums, sums.dtype, table_shape(sum), data.device, "sums");
    if (may_overlap(unique_ids, sums)) fail_value("unique_ids and sums overlap");

    auto program = std::make_unique<Program>(kSumByRank.name, data.device, options);
    const Request both[] = {sum, copy_request(unique_ids, sorted, options)};
    program->add(both);
    program->add(Pass{{}, {}, {}, [ids](const auto&, const Pass&, const Options& now) {
                        ids.note_use(now.stream);
                      }});
    return Call(std::move(program));
  });
}

}  // namespace strew
