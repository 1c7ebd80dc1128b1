#include "strew/segments.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/registry.hpp"
#include "base/constants.hpp"
#include "base/execution_options.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "ops/segments/conversion.hpp"
#include "ops/segments/groups.hpp"
#include "ops/segments/segments.hpp"
#include "runtime/steps.hpp"
#include "runtime/temporaries.hpp"
#include "runtime/workspace.hpp"
#include "spec/planned_index.hpp"
#include "spec/reduction.hpp"
#include "strew/call.hpp"

namespace strew {
namespace segments {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Dims shape_for(std::int64_t num_segments, const View& data, const View& ids) {
  check_view(data, "data");
  check_view(ids, "ids");
  if (ids.rank() > data.rank() ||
      !std::equal(ids.shape.begin(), ids.shape.end(), data.shape.begin())) {
    fail_value("data has shape ", data.shape, ", but must begin with the shape of ids, ",
               ids.shape);
  }
  check_num_segments(num_segments);
  Dims shape(data.shape.begin() + ids.rank(), data.shape.end());
  shape.insert(0, num_segments);
  element_count(shape);
  return shape;
}

// The shape that `out` needs if its first axis runs over the segments.
Dims shape_like(const View& out, const View& data, const View& ids) {
  return shape_for(out.rank() > 0 ? out.shape[0] : 0, data, ids);
}

// `x` holds what the empty segments give.
void adapt_reduce(Request& request) {
  const Dims shape = shape_like(request.x, request.updates, request.indices);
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
                           .adapt = adapt_reduce};

constexpr Operator renamed(Operator row, std::string_view name) {
  row.name = name;
  return row;
}

Scalar fill_value(const Options& options, DType dtype, double fallback) {
  if (!options.fill_value) return scalar_of(dtype, fallback);
  if (options.fill_value->dtype != dtype) {
    fail_type("fill_value has dtype ", options.fill_value->dtype, ", but the result has ", dtype,
              "; cast one to the other");
  }
  return *options.fill_value;
}

void check_data(const View& data, const View& ids, DTypeSet types) {
  check_view(data, "data");
  check_on(data.device, ids, "ids");
  if (!types.contains(data.dtype)) {
    fail_type("data has dtype ", data.dtype, ", but must be one of ", types);
  }
}

void find_extreme(std::string_view name, Op op, const MutableView& out, const View& data,
                  const View& ids, const Options& options) {
  named(name, [&] {
    check_data(data, ids, kIntegers | kFloats | DTypeSet{DType::boolean});
    check_result(out, DType::int64, shape_like(out, data, ids), data.device, "out");
    const Groups groups{renamed(kReduce, name), ids, 0, options};
    const Buffer extremes(data.dtype, out.shape, data.device, options.stream);
    const Constant start(identity_of(op, data.dtype), data.device, options.stream);
    groups.reduce(extremes.view(), start.view(out.shape), data, op);
    groups.find(out, data, extremes.view(), Equality::identity, -1);
  });
}

// The type in which `op` would hold a running value of `data`, were it not exact.
DType running_type(const View& data, Op op, const Options& options) {
  Request request{.row = &kReduce, .x = data, .op = op, .options = options};
  if (options.accumulator == Accumulator::unset || options.accumulator == Accumulator::exact)
    request.options.accumulator = Accumulator::automatic;
  return settle_reduction(request).running;
}

void normalize(std::string_view name, bool log, const MutableView& out, const View& data,
               const View& ids, std::optional<std::int64_t> num_segments, const Options& options) {
  named(name, [&] {
    check_data(data, ids, kFloats);
    check_result(out, data.dtype, data.shape, data.device, "out");
    const bool is_exact = options.accumulator == Accumulator::exact;
    const SoftmaxRules rules{
        .log = log,
        .steps = running_type(data, Op::add, options),
        .sums = running_type(data, is_exact ? Op::add : Op::mean, options),
        .accumulator = is_exact ? Accumulator::exact : Accumulator::element,
        .fill = to_double(fill_value(options, data.dtype, log ? -kInfinity : 0))};
    const Groups groups{renamed(kReduce, name), ids, 0, options};
    const Buffer maxima(data.dtype, result_shape(name, data, ids, num_segments, options),
                        data.device, options.stream);
    const Constant start(identity_of(Op::max, data.dtype), data.device, options.stream);
    groups.reduce(maxima.view(), start.view(maxima.view().shape), data, Op::max);
    softmax(out, data, maxima.view(), groups, rules);
  });
}

}  // namespace

std::span<const Operator> rows() { return {&kReduce, 1}; }

void check_num_segments(std::int64_t num_segments) {
  if (num_segments < 0) fail_value("num_segments is ", num_segments, ", but cannot be negative");
}

std::int64_t count_segments(const View& ids, const Options& options, std::string_view name) {
  return named(name, [&]() -> std::int64_t {
    check_view(ids, "ids");
    if (!kIntegers.contains(ids.dtype)) {
      fail_type("ids have dtype ", ids.dtype, ", but must be integers");
    }
    if (ids.plan != nullptr && ids.plan->size.size() == 1) return ids.plan->size[0];
    if (ids.shape.contains(0)) return 0;
    if (Workspace::is_rehearsal()) {
      fail_value("a call cannot be prepared without the number of segments; give it");
    }
    const auto id = backend_for({ids}, options).largest_id(ids, options);
    if (!id) return 0;
    if (std::cmp_greater_equal(*id, std::numeric_limits<std::int64_t>::max())) {
      fail_value("the largest id is ", *id,
                 ", and no result can have that many segments; give their number");
    }
    return static_cast<std::int64_t>(*id) + 1;
  });
}

Dims result_shape(std::string_view name, const View& data, const View& ids,
                  std::optional<std::int64_t> num_segments, const Options& options) {
  return named(name, [&] {
    return shape_for(num_segments ? *num_segments : count_segments(ids, options, name), data, ids);
  });
}

}  // namespace segments

using namespace segments;

std::int64_t count_segments(const View& ids, const Options& options) {
  return segments::count_segments(ids, options, "count_segments");
}

Dims segment_shape(const View& data, const View& ids, std::optional<std::int64_t> num_segments,
                   const Options& options) {
  return segments::result_shape("segment_shape", data, ids, num_segments, options);
}

void segment_reduce(const MutableView& out, const View& data, const View& ids, Op op,
                    const Options& options) {
  named(kReduce.name, [&] {
    check_view(data, "data");
    check_on(data.device, out, "out");
    const Converted values(data, out.dtype, options);
    const Constant empty(fill_value(options, out.dtype, op == Op::mul ? 1 : 0), data.device,
                         options.stream);
    run_step({.row = &kReduce,
              .out = out,
              .x = empty.view(out.shape),
              .indices = ids,
              .updates = values.view(),
              .op = op,
              .options = options});
  });
}

void segment_argmax(const MutableView& out, const View& data, const View& ids,
                    const Options& options) {
  find_extreme("segment_argmax", Op::max, out, data, ids, options);
}

void segment_argmin(const MutableView& out, const View& data, const View& ids,
                    const Options& options) {
  find_extreme("segment_argmin", Op::min, out, data, ids, options);
}

void segment_softmax(const MutableView& out, const View& data, const View& ids,
                     std::optional<std::int64_t> num_segments, const Options& options) {
  normalize("segment_softmax", false, out, data, ids, num_segments, options);
}

void segment_log_softmax(const MutableView& out, const View& data, const View& ids,
                         std::optional<std::int64_t> num_segments, const Options& options) {
  normalize("segment_log_softmax", true, out, data, ids, num_segments, options);
}

void coalesce(const MutableView& unique_ids, const MutableView& sums, const View& data,
              const UniqueIds& ids, const Options& options) {
  static constexpr Operator kSum = renamed(kReduce, "coalesce");
  static constexpr Operator kCopy{.name = kSum.name, .form = Form::nd, .op = Op::set};
  named(kSum.name, [&] {
    const View sorted = ids.sorted();
    check_view(data, "data");
    check_on(data.device, sorted, "ids");
    check_result(unique_ids, sorted.dtype, sorted.shape, data.device, "unique_ids");
    check_result(sums, sums.dtype, shape_for(ids.size(), data, ids.inverse()), data.device, "sums");
    if (may_overlap(unique_ids, sums)) fail_value("unique_ids and sums overlap");
    Options rules = execution_options(options);
    rules.negative = Negative::drop;
    rules.bounds = Bounds::drop;  // the ids have been checked, so no GPU need be waited for
    rules.accumulator = options.accumulator;
    rules.nan = options.nan;
    const Converted values(data, sums.dtype, options);
    // Unless NaNs are skipped, every sum has a first term, and what `sums` holds is never read.
    const View start =
        options.nan == Nan::skip ? zeros(sums.dtype, sums.shape, sums.device) : View(sums);
    const Request requests[] = {{.row = &kSum,
                                 .out = sums,
                                 .x = start,
                                 .indices = ids.inverse(),
                                 .updates = values.view(),
                                 .op = Op::add,
                                 .options = rules},
                                {.row = &kCopy,
                                 .out = unique_ids,
                                 .x = unique_ids,
                                 .indices = View(nullptr, DType::int64, {0}, {0}, data.device),
                                 .updates = sorted,
                                 .options = execution_options(options)}};
    run_step(requests);
    if (!Workspace::is_rehearsal()) ids.note_use(options.stream);
  });
}

Routine prepare_segment_reduce(const MutableView& out, const View& data, const View& ids, Op op,
                               const Options& options) {
  return {data.device, options,
          [=](const Options& now) { segment_reduce(out, data, ids, op, now); }};
}

Routine prepare_segment_argmax(const MutableView& out, const View& data, const View& ids,
                               const Options& options) {
  return {data.device, options, [=](const Options& now) { segment_argmax(out, data, ids, now); }};
}

Routine prepare_segment_argmin(const MutableView& out, const View& data, const View& ids,
                               const Options& options) {
  return {data.device, options, [=](const Options& now) { segment_argmin(out, data, ids, now); }};
}

Routine prepare_segment_softmax(const MutableView& out, const View& data, const View& ids,
                                std::optional<std::int64_t> num_segments, const Options& options) {
  return {data.device, options,
          [=](const Options& now) { segment_softmax(out, data, ids, num_segments, now); }};
}

Routine prepare_segment_log_softmax(const MutableView& out, const View& data, const View& ids,
                                    std::optional<std::int64_t> num_segments,
                                    const Options& options) {
  return {data.device, options,
          [=](const Options& now) { segment_log_softmax(out, data, ids, num_segments, now); }};
}

Routine prepare_coalesce(const MutableView& unique_ids, const MutableView& sums, const View& data,
                         const UniqueIds& ids, const Options& options) {
  return {data.device, options,
          [=](const Options& now) { coalesce(unique_ids, sums, data, ids, now); }};
}

}  // namespace strew
