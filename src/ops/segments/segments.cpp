#include "strew/segments.hpp"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/execution_options.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/batching.hpp"
#include "ops/segments/blockwise.hpp"
#include "ops/segments/reduce.hpp"
#include "ops/segments/result_types.hpp"
#include "ops/segments/segments.hpp"
#include "runtime/shapes.hpp"
#include "spec/op_table.hpp"
#include "spec/reduction.hpp"

namespace strew {
namespace segments {
namespace {

// The second half of `coalesce`, whose ids are ranks among the distinct ones. They have been
// checked, so no GPU need be waited for.
constexpr Operator kSumByRank = [] {
  Operator op_def = kReduce;
  op_def.name = "coalesce/by_rank";
  op_def.op = Op::add;
  op_def.negative = Negative::drop;
  op_def.bounds = Bounds::drop;
  op_def.try_expand = nullptr;
  return op_def;
}();

// The request of `kReduce` for one op of an operator that reads its data as `x`.
Request reduction_within(const Request& request, const MutableView& out, Op op) {
  Request reduction = request;
  reduction.row = &kReduce;
  reduction.out = out;
  reduction.updates = request.x;
  reduction.op = op;
  reduction.omits_x = true;
  return reduction;
}

void check_data(const View& data, DTypeSet types) {
  check_view(data, "data");
  if (!types.contains(data.dtype)) {
    fail_type("data has dtype ", data.dtype, ", but must be one of ", types);
  }
}

template <Op Position>
void find_positions(const Request& request, Program& program) {
  check_data(request.x, op_dtypes(Position));
  Request reduction = reduction_within(request, request.out, Position);
  reduction.options.fill_value.reset();
  summarize_requests({&reduction, 1}, program);
}

// Several ops as one result, which is the form in which a framework records them.
void stack_results(const Request& request, Program& program) {
  check_view(request.x, "data");
  const bool gives_values = request.row->outputs == Outputs::values;
  check_result(request.out, gives_values ? request.x.dtype : DType::int64, infer_shape(request),
               program.device(), "out");
  std::vector<Request> reductions;
  for (std::size_t start = 0; start <= request.mode.size();) {
    const std::size_t end = std::min(request.mode.find(',', start), request.mode.size());
    const Op op = parse<Op>(request.mode.substr(start, end - start));
    if (gives_int64(op) == gives_values)
      fail_value("op ", op, " does not fit this stack of results");
    const MutableView out = example_of(request.out, {std::ssize(reductions)});
    reductions.push_back(reduction_within(request, out, op));
    start = end + 1;
  }
  summarize_requests(reductions, program);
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
  check_data(data, kFloats);
  check_on(data.device, request.indices, "ids");
  const Groups groups{program, kGroups, request.indices, check_ids_fit_data(request), options};
  check_result(request.out, data.dtype, data.shape, data.device, "out");
  const SoftmaxRules rules = softmax_rules(data, Log, options);
  const MutableView maxima = program.temporary(data.dtype, table_shape(request));
  groups.reduce(maxima, program.constant(identity_of(Op::max, data.dtype), maxima.shape), data,
                Op::max);
  softmax(request.out, data, maxima, groups, rules);
}

// The operators that read their data as `x`.
constexpr Operator within_segments(std::string_view name, void (*expand)(const Request&, Program&),
                                   Outputs outputs) {
  return {.name = name,
          .native = true,
          .direction = Direction::gather,
          .negative = kReduce.negative,
          .indices_name = kReduce.indices_name,
          .outputs = outputs,
          .keeps_shape = outputs == Outputs::values,
          .segment_axes = axes_of_ids,
          .count = count_ids,
          .expand = expand};
}

constexpr Operator stack_of(std::string_view name, Outputs outputs) {
  Operator op_def = within_segments(name, stack_results, outputs);
  op_def.keeps_shape = false;
  op_def.stacks_ops = true;
  return op_def;
}

constexpr Operator kArgmax =
    within_segments("segment_argmax", find_positions<Op::argmax>, Outputs::positions);
constexpr Operator kArgmin =
    within_segments("segment_argmin", find_positions<Op::argmin>, Outputs::positions);
constexpr Operator kSoftmax = within_segments("segment_softmax", normalize<false>, Outputs::values);
constexpr Operator kLogSoftmax =
    within_segments("segment_log_softmax", normalize<true>, Outputs::values);
constexpr Operator kStackedValues = stack_of("segment_reduce/values", Outputs::values);
constexpr Operator kStackedIntegers = stack_of("segment_reduce/integers", Outputs::positions);

Request request_for(const Operator& op_def, const MutableView& out, const View& data,
                    const View& ids, std::optional<std::int64_t> size, const Options& options) {
  return {.row = &op_def, .out = out, .x = data, .indices = ids, .size = size, .options = options};
}

Request reduction_of(const MutableView& out, const View& data, const View& ids, Op op,
                     const Options& options) {
  check_keeps_terms(data.dtype, out.dtype, op);
  return {.row = &kReduce,
          .out = out,
          .indices = ids,
          .updates = data,
          .op = op,
          .omits_x = true,
          .options = options};
}

std::vector<Request> reductions_of(std::span<const SegmentResult> results, const View& data,
                                   const View& ids, const Options& options) {
  return named(kReduce.name, [&] {
    if (results.empty()) fail_value("no op was given");
    std::vector<Request> requests;
    requests.reserve(results.size());
    for (const SegmentResult& result : results) {
      requests.push_back(reduction_of(result.out, data, ids, result.op, options));
      if (result.fill_value) requests.back().options.fill_value = result.fill_value;
    }
    return requests;
  });
}

}  // namespace

SoftmaxRules softmax_rules(const View& data, bool log, const Options& options) {
  const bool is_exact = options.accumulator == Accumulator::exact;
  const bool names_type = !is_exact && options.accumulator > Accumulator::automatic;
  const double skipped = log ? -std::numeric_limits<double>::infinity() : 0;
  return {.log = log,
          .compute_dtype = running_type(data, names_type ? Op::mean : Op::add, options),
          .sum_dtype = running_type(data, is_exact ? Op::add : Op::mean, options),
          .accumulator = is_exact ? Accumulator::exact : Accumulator::element,
          .fill = to_double(fill_value(options, scalar_of(data.dtype, skipped)))};
}

std::span<const Operator> definitions() {
  static constexpr Operator kOperators[] = {kReduce,        kArgmax,         kArgmin,
                                            kSoftmax,       kLogSoftmax,     kSumByRank,
                                            kStackedValues, kStackedIntegers};
  return kOperators;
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
    check_ids_fit_data(request);
    return shape;
  });
}

void segment_reduce(const MutableView& out, const View& data, const View& ids, Op op,
                    const Options& options) {
  run_once(named(kReduce.name, [&] { return reduction_of(out, data, ids, op, options); }));
}

void segment_reduce_many(std::span<const SegmentResult> results, const View& data, const View& ids,
                         const Options& options) {
  prepare_segment_reduce_many(results, data, ids, options).run();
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
  return Call(named(kReduce.name, [&] { return reduction_of(out, data, ids, op, options); }));
}

Routine prepare_segment_reduce_many(std::span<const SegmentResult> results, const View& data,
                                    const View& ids, const Options& options) {
  return Call(reductions_of(results, data, ids, options));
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
    if (options.segment_axis != 0) fail_value("there is no segment_axis; use segment_reduce");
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
