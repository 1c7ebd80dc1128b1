#include "ops/segments/reduce.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/lower.hpp"
#include "runtime/shapes.hpp"
#include "spec/op_table.hpp"

namespace strew::segments {
namespace {

using Kind = Statistic::Kind;

Kind kind_of(Op op) {
  switch (op) {
    case Op::count:
      return Kind::count;
    case Op::var:
      return Kind::var;
    case Op::std:
      return Kind::std;
    case Op::logsumexp:
      return Kind::logsumexp;
    case Op::argmin:
      return Kind::argmin;
    case Op::argmax:
      return Kind::argmax;
    default:
      return Kind::fold;
  }
}

bool is_same_tensor(const View& a, const View& b) {
  return a.data == b.data && a.plan == b.plan && a.device == b.device && same_layout(a, b);
}

bool share_grouping(const Request& a, const Request& b) {
  const auto rules = [](const Request& request) {
    const Options& options = request.options;
    return std::tie(request.size, request.axis, options.segment_axis, options.negative,
                    options.bounds, options.backend);
  };
  return b.row != nullptr && b.row->try_expand == try_summarize && b.omits_x &&
         is_same_tensor(a.updates, b.updates) && is_same_tensor(a.indices, b.indices) &&
         rules(a) == rules(b);
}

// Columns of one matrix lie within each other's range, and yet share no element.
bool share_elements(const View& a, const View& b) {
  if (!may_overlap(a, b)) return false;
  if (a.shape != b.shape || a.strides != b.strides || a.rank() == kMaxRank) return true;
  View both = size_of(a.dtype) > size_of(b.dtype) ? a : b;
  both.shape.push_back(2);
  both.strides.push_back(bytes_of(b) - bytes_of(a));
  return may_overlap_itself(both);
}

void check_apart(std::span<const Statistic> statistics) {
  for (std::size_t i = 0; i < statistics.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (!share_elements(statistics[j].out, statistics[i].out)) continue;
      fail_value("the outputs of ops ", j, " and ", i, " overlap; give each its own memory");
    }
  }
}

void check_works_in_doubles(const Request& request) {
  const Op op = request.op;
  const DType result = request.out.dtype;
  if (kIntegersAndBool.contains(result)) {
    fail_type("op ", op, " gives floats, but the result has dtype ", result);
  }
  check_op_takes(op, result);
  const Accumulator accumulator = request.options.accumulator;
  if (accumulator > Accumulator::automatic && accumulator != Accumulator::float64 &&
      !(accumulator == Accumulator::element && result == DType::float64)) {
    fail_value("op ", op, " always works in float64, so it takes no accumulator ", accumulator);
  }
  if (op != Op::logsumexp && request.options.ddof < 0) {
    fail_value("ddof is ", request.options.ddof, ", but cannot be negative");
  }
}

// The scatter that has the shapes and the rules of `request`, validated. It never runs.
Request checked_as_scatter(const Request& request, Reduction& reduction) {
  const Dims shape = table_shape(request);
  const Device device = request.updates.device;
  const DType dtype = gives_int64(request.op) ? DType::int64 : request.out.dtype;
  check_on(device, request.indices, "ids");
  check_ids_fit_data(request);
  check_result(request.out, dtype, shape, device, "out");
  if (!gives_int64(request.op) && request.updates.dtype != dtype) {
    check_conversion(request.updates.dtype, dtype);
  }

  Request scatter = request;
  scatter.x = request.out;
  scatter.updates.dtype = dtype;
  scatter.updates.strides = Dims::filled(request.updates.rank(), 0);
  if (is_composed(request.op)) scatter.op = Op::set;
  lowering::validate_and_default(scatter);
  Problem problem;
  lowering::lower(scatter, problem);
  reduction = problem.reduction;
  return scatter;
}

Statistic statistic_of(const Request& request, const Reduction& reduction) {
  const Op op = request.op;
  const DType read_as = gives_int64(op) ? request.updates.dtype : request.out.dtype;
  if (gives_int64(op)) {
    check_op_takes(op, read_as);
  } else if (is_composed(op)) {
    check_works_in_doubles(request);
  }
  return {.kind = kind_of(op),
          .out = request.out,
          .reduction = reduction,
          .skips_nan = skips_nan(request.options.nan, read_as),
          .fill = fill_value(request.options, empty_result_of(op, request.out.dtype)),
          .ddof = request.options.ddof};
}

}  // namespace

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
  const int axis = check_ids_fit_data(request);
  Dims shape = request.updates.shape;
  for (int i = 0; i < request.indices.rank(); ++i) shape.erase(axis);
  shape.insert(axis, request.x.rank() > axis ? request.x.shape[axis] : 0);
  if (request.x.shape != shape) {
    fail_value("out has shape ", request.x.shape, ", but the result has shape ", shape);
  }
  if (request.op == Op::sub || request.op == Op::div) {
    fail_value("op ", request.op, " needs a value to start from; use scatter");
  }
  request.axis = axis;
  request.options.segment_axis = 0;
  request.options.include_self = false;
}

bool try_summarize(std::span<const Request> requests, Program& program) {
  const Request& first = requests[0];
  const bool is_one_fold =
      requests.size() == 1 && !is_composed(first.op) && first.updates.dtype == first.out.dtype;
  const auto joins = [&](const Request& other) { return share_grouping(first, other); };
  if (is_one_fold || !std::ranges::all_of(requests, joins)) return false;
  summarize_requests(requests, program);
  return true;
}

void summarize_requests(std::span<const Request> requests, Program& program) {
  std::vector<Statistic> statistics;
  statistics.reserve(requests.size());
  Groups groups{program, kGroups, requests[0].indices, 0, {}};
  for (Request request : requests) {
    if (!statistics.empty()) request.size = statistics[0].out.shape[groups.axis];
    Reduction reduction;
    const Request scatter = checked_as_scatter(request, reduction);
    groups.axis = scatter.axis;
    groups.options = scatter.options;
    statistics.push_back(statistic_of(request, reduction));
  }
  check_apart(statistics);
  const Request& first = requests[0];
  summarize(groups, first.value ? program.constant(*first.value) : first.updates, statistics);
}

}  // namespace strew::segments
