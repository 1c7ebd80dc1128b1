#include "strew/gather_scatter.hpp"

#include "base/execution_options.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "lowering/lower.hpp"
#include "ops/edges/chunks.hpp"
#include "ops/edges/edges.hpp"
#include "ops/edges/operands.hpp"
#include "runtime/passes.hpp"
#include "runtime/shapes.hpp"
#include "spec/op_table.hpp"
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
  if (options.include_self) return scalar_of(dtype, 0);
  // A gated count is a divisor.
  return op == Op::count && !request.gate.empty() ? scalar_of(dtype, 1)
                                                  : empty_result_of(op, dtype);
}

// A scatter that skips NaNs has a step for each element, and may hold a record of every step.
bool has_too_many_steps(const Request& request) {
  const View& rows = request.updates;
  if (request.options.nan != Nan::skip || request.op == Op::min || request.op == Op::max ||
      !kInexact.contains(rows.dtype) || rows.shape.contains(0) || request.indices.rank() != 1) {
    return false;
  }
  const std::int64_t width = elements_per_row(rows);
  return width > 1 && request.indices.shape[0] > kLeastChunk / width;
}

// Every back end takes one weight for each edge, of the dtype of the rows. A replay, for which a
// call is inspected, takes any of that dtype.
bool is_one_scatter(const Request& request, Program::Purpose purpose) {
  const auto& weights = request.weights;
  check_view(request.updates, "x");
  if (weights) check_view(*weights, "weights");
  if (!request.gate.empty() || (weights && weights->dtype != request.updates.dtype)) return false;
  if (purpose == Program::Purpose::inspect) return true;
  if (has_too_many_steps(request)) return false;
  return !weights ||
         (weights->shape.contains(0) ? weights->rank() == 1 : elements_per_row(*weights) == 1);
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

void add_gated(Program& program, const Request& request, const Problem& problem) {
  const Reduction& reduction = problem.reduction;
  const bool counts = reduction.op == Op::count;
  const DType dtype = counts ? DType::int64 : reduction.running;
  Options options = execution_options(request.options);
  options.accumulator = reduction.exact ? Accumulator::exact : Accumulator::element;
  const MutableView sums = program.temporary(dtype, problem.out.shape);
  program.add(copy_request(sums, program.constant(scalar_of(dtype, 0)), options));
  Chunks chunks(program, request, problem);
  chunks.for_each(reduction.exact ? Cut::columns : Cut::edges, [&] {
    if (counts) return chunks.fold(sums, sums, chunks.passing(dtype), Op::add, options);
    const View& weights = problem.values.scale.value();
    const MutableView terms = chunks.rows(problem.values, End::source, weights.dtype);
    chunks.scale(terms, weights);
    chunks.zero_unless_passing(terms);
    chunks.fold(sums, sums, chunks.widened(terms, dtype), Op::add, options);
  });
  if (counts && !reduction.include_self) {
    fill_where_equal(program, sums, sums, program.constant(scalar_of(dtype, 0), sums.shape),
                     scalar_of(dtype, 1));
  }
  assign(program, problem.out, sums, options);
}

void add_by_columns(Program& program, const Request& request, const Problem& problem) {
  const DType dtype = request.weights.value_or(request.updates).dtype;
  const MutableView result = program.temporary(dtype, request.out.shape);
  const View start = converted(program, request.x, dtype);
  Chunks chunks(program, request, problem);
  chunks.for_each(Cut::columns, [&] {
    const MutableView messages = chunks.rows(problem.values, End::source, dtype);
    if (problem.values.scale) chunks.scale(messages, *problem.values.scale);
    chunks.fold(result, start, messages, request.op, request.options);
  });
  assign(program, request.out, result, request.options);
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

void add_stages(Program& program, const Request& request, const Problem& problem) {
  const GatheredUpdates& values = problem.values;
  const bool is_mixed = !problem.gate && values.scale && values.scale->dtype != values.dtype;
  if (is_mixed && gains_from_converting(values, values.extent(0)))
    return add_in_float32(program, request);
  begin_stages(program, request, problem);
  if (problem.gate) return add_gated(program, request, problem);
  // Whichever has fewer stages, since those take memory too.
  const bool has_few_heads = values.heads() <= elements_per_row(values) / values.heads();
  if (is_mixed || !has_few_heads || has_too_many_steps(request))
    return add_by_columns(program, request, problem);
  add_by_head(program, request, values.scale.value());
}

bool try_expand(std::span<const Request> requests, Program& program) {
  if (requests.size() > 1) return false;
  Request request = requests[0];
  const bool is_plain = is_one_scatter(request, program.purpose());
  const auto packs = [&](const View& rows) {
    return program.purpose() == Program::Purpose::run && request.indices.rank() == 1 &&
           gains_from_packing(rows, request);
  };
  check_view(request.out, "out");
  if (is_plain && !packs(request.updates) && !packs(request.out)) return false;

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
  const MutableView out = request.out;
  const bool packs_out = packs(out);
  if (packs_out) request.out = room_to_pack(program, out, request);
  if (is_one_scatter(request, program.purpose())) {
    program.add(request);
  } else if (const Problem problem = lower(validated = request);
             !program.add_fused(validated, problem)) {
    add_stages(program, request, problem);
  }
  if (packs_out) program.add(copy_request(out, request.out, request.options));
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
