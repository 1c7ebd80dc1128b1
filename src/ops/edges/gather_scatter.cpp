#include "strew/gather_scatter.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/lower.hpp"
#include "ops/edges/chunks.hpp"
#include "ops/edges/edges.hpp"
#include "ops/edges/operands.hpp"
#include "runtime/passes.hpp"
#include "runtime/shapes.hpp"
#include "strew/call.hpp"

namespace strew::edges {
namespace {

SegmentAxes node_axis(const Request& request) {
  if (request.updates.rank() == 0) fail_value("x is a scalar, but must have one row per source");
  return {.size = SegmentAxes::Size::data};
}

// Where the start value takes no part, it shows only in a row that receives no message.
Scalar start_of_rows(Request& request) {
  Options& options = request.options;
  if (options.fill_value) {
    fail_value(
        "there is no fill_value: a row without messages is 0, or the identity of mul or and");
  }
  if (options.include_zeros && !options.include_self) {
    fail_value("the options both ask for the zeros and exclude them; keep one of the two");
  }
  const Op op = request.op;
  const bool needs_zeros = op == Op::add || op == Op::sub || op == Op::div;
  options.include_self = options.include_zeros || (needs_zeros && options.include_self);
  const DType dtype = request.x.dtype;
  return options.include_self ? scalar_of(dtype, 0) : empty_result_of(op, dtype);
}

// Whether every back end takes it as one scatter: it has no gate, and one weight for each edge at
// most, of the dtype of the rows.
bool is_one_scatter(const Request& request) {
  if (request.row->try_expand != kGatherScatter.try_expand) return true;
  check_view(request.updates, "x");
  if (!request.weights) return request.gate.empty();
  check_view(*request.weights, "weights");
  return request.gate.empty() && request.weights->dtype == request.updates.dtype &&
         (request.weights->shape.contains(0) ? request.weights->rank() == 1
                                             : elements_per_row(*request.weights) == 1);
}

// Makes `request` the validated one.
Problem lower(Request& request) {
  const bool counts = !request.gate.empty() && request.op == Op::count;
  if (counts) request.op = Op::add;
  if (!request.gate.empty() && (request.op != Op::add || !request.weights))
    fail_value("a gate is only for counts and weighted sums");
  Problem problem;
  lowering::validate_and_default(request);
  lowering::lower(request, problem);
  if (counts) problem.reduction.op = request.op = Op::count;
  return problem;
}

void add_gated_stages(Program& program, const Request& validated, const Problem& problem) {
  const Reduction& reduction = problem.reduction;
  const bool counts = reduction.op == Op::count;
  const DType dtype = counts ? DType::int64 : reduction.running;
  const MutableView sums = program.temporary(dtype, problem.out.shape);
  Chunks chunks(program, validated, problem);
  program.add(copy_request(sums, program.constant(scalar_of(dtype, 0)), validated.options));
  // An exact sum cannot be stored, and then taken up again.
  chunks.for_each(
      [&] {
        if (counts) return chunks.add_to(sums, chunks.flags(dtype), Accumulator::element);
        const View& weights = problem.values.scale.value();
        const MutableView terms = chunks.rows(problem.values, End::source, weights.dtype);
        chunks.scale(terms, weights);
        chunks.zero_unless_flagged(terms);
        const MutableView wide =
            dtype == terms.dtype ? terms : chunks.temporary(dtype, terms.shape);
        if (dtype != terms.dtype) cast(program, wide, terms);
        chunks.add_to(sums, wide, reduction.exact ? Accumulator::exact : Accumulator::element);
      },
      reduction.exact);
  assign(program, problem.out, sums, validated.options);
}

void add_in_float32(Program& program, const Request& request) {
  Request wide = request;
  wide.out = program.temporary(DType::float32, request.out.shape);
  wide.x = converted(program, request.x, DType::float32);
  wide.updates = converted(program, request.updates, DType::float32);
  program.add(wide);
  cast(program, request.out, wide.out);
}

// One scatter for the columns that share each weight.
void add_by_head(Program& program, const Request& request, const View& weights) {
  const MutableView result = program.temporary(request.out.dtype, request.out.shape);
  Dims heads = weights.shape;
  heads[0] = 1;
  for (std::int64_t head = 0; head < element_count(heads); ++head) {
    const Dims position = unravel(head, heads);
    const auto columns = [&](View whole) {
      whole.data = address_at(whole, position);
      for (int axis = 1; axis < heads.size(); ++axis) {
        if (heads[axis] > 1) whole.shape[axis] = 1;
      }
      return whole;
    };
    Request own = request;
    own.out = writable(columns(result));
    own.x = columns(request.x);
    own.updates = columns(request.updates);
    own.weights = columns(weights);
    own.out_is_disposable = true;
    program.add(own);
  }
  program.add(copy_request(request.out, result, request.options));
}

bool try_expand(std::span<const Request> requests, Program& program) {
  Request request = requests[0];
  const bool is_plain = std::ranges::all_of(requests, is_one_scatter);
  if (requests.size() > 1 && !is_plain) {
    fail_value(
        "only weights of one element for each edge, of the dtype of x, can be joined with "
        "other requests");
  }
  const bool packs = requests.size() == 1 && program.purpose() == Program::Purpose::run &&
                     request.indices.rank() == 1 &&
                     gains_from_packing(request.updates, request.indices.shape[0]);
  if (is_plain && !packs) return false;

  if (request.omits_x) {
    const Dims shape = table_shape(request);
    request.x.dtype = request.updates.dtype;
    request.x = program.constant(start_of_rows(request), shape);
    request.omits_x = false;
  }
  // Once for its errors, which should speak of the caller's tensors.
  Request validated = request;
  if (lower(validated).values.is_empty()) {
    request.weights.reset();
    request.gate = {};
    request.op = request.op == Op::count ? Op::add : request.op;
  }
  std::vector<View> gate;
  pack_inputs(program, request, gate);
  if (is_one_scatter(request)) {
    program.add(request);
    return true;
  }

  const Problem problem = lower(validated = request);
  if (program.add_fused(validated, problem)) return true;
  const View& weights = problem.values.scale.value();
  if (problem.gate) {
    add_gated_stages(program, validated, problem);
  } else if (weights.dtype != request.x.dtype) {
    add_in_float32(program, request);
  } else {
    add_by_head(program, request, weights);
  }
  return true;
}

}  // namespace

constexpr Operator kGatherScatter{.name = "gather_scatter",
                                  .native = true,
                                  .gathers_updates = true,
                                  .target_name = "the result",
                                  .indices_name = "target_index",
                                  .sources_name = "source_index",
                                  .data_name = "x",
                                  .size_name = "size",
                                  .segment_axes = node_axis,
                                  .start = start_of_rows,
                                  .try_expand = try_expand};

}  // namespace strew::edges

void strew::gather_scatter(const MutableView& out, const View& x, const View& source_index,
                           const View& target_index, Op op, const std::optional<View>& weights,
                           const Options& options) {
  Call({.row = &edges::kGatherScatter,
        .out = out,
        .indices = target_index,
        .updates = x,
        .op = op,
        .source_index = source_index,
        .weights = weights,
        .omits_x = true,
        .options = options})
      .run();
}
