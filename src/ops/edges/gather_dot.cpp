#include <algorithm>
#include <bit>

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
#include "strew/call.hpp"
#include "strew/gather_scatter.hpp"

namespace strew::edges {
namespace {

constexpr Operator kIntoSums{.name = "scatter", .op = Op::add, .bounds = Bounds::periodic};

const View& b_of(const Request& request) {
  if (!request.weights) fail_value("b is missing");
  return *request.weights;
}

Dims shape_of_scores(const Request& request) {
  const View& a = request.updates;
  const View& b = b_of(request);
  check_view(a, "a");
  check_on(a.device, b, "b");
  check_on(a.device, request.source_index, "a_index");
  check_on(a.device, request.indices, "b_index");
  if (a.rank() < 2 || b.rank() != a.rank() ||
      !std::equal(a.shape.begin() + 1, a.shape.end(), b.shape.begin() + 1)) {
    fail_value("a has shape ", a.shape, " and b ", b.shape,
               ", but they need two axes or more, and may differ only on axis 0");
  }
  lowering::check_edges(request.source_index, "a_index", request.indices, "b_index");
  Dims shape = a.shape;
  shape[0] = request.indices.shape[0];
  shape.pop_back();
  element_count(shape);
  return shape;
}

Scalar zero(Request& request) { return scalar_of(request.x.dtype, 0); }

DType compute_dtype(DType dtype) { return size_of(dtype) == 2 ? wider(dtype) : dtype; }

void check_types_and_options(const Request& request) {
  const DType a = request.updates.dtype;
  const DType b = b_of(request).dtype;
  const DType out = request.out.dtype;
  if (!(kIntegers | kFloats).contains(a))
    fail_type("a has dtype ", a, ", but must hold integers or real floats");
  if (a != b && compute_dtype(a) != b && a != compute_dtype(b))
    fail_type("a has dtype ", a, " and b ", b, "; cast one to the other");
  const DType common = a == b ? a : DType::float32;
  check_result(request.out, out == compute_dtype(common) ? out : common, shape_of_scores(request),
               request.updates.device, "out");
  const Options& options = request.options;
  const Accumulator accumulator = options.accumulator;
  if ((accumulator > Accumulator::automatic && accumulator != Accumulator::exact) ||
      options.fill_value || (options.nan == Nan::skip && request.gate.empty())) {
    fail_value(
        "there is no accumulator but exact, and no fill_value or nan=\"skip\"; leave it unset");
  }
}

// The indices pair the rows as they would in a `gather_scatter` from `a` into `b`.
Problem lower_dots(Request& request) {
  const MutableView out = request.out;
  request.x = b_of(request);
  request.out = nowhere(request.x.dtype, request.x.shape, request.x.device);
  request.weights.reset();
  request.options.include_self = true;
  Problem problem;
  lowering::validate_and_default(request);
  lowering::lower(request, problem);
  problem.direction = Direction::gather;
  problem.target = problem.x;
  problem.out = out;
  problem.takes_dots = true;
  return problem;
}

// Leaves the total of each row of `terms` [rows, K] in the first column of `sums`.
void sum_rows(Program& program, const MutableView& sums, const View& terms, const View& columns,
              const Options& options) {
  program.add({.row = &kIntoSums,
               .out = sums,
               .x = program.constant(scalar_of(sums.dtype, 0), sums.shape),
               .indices = columns,
               .updates = terms,
               .axis = 1,
               .options = options});
  const auto column = [&](std::int64_t number) { return writable(select(sums, 1, number)); };
  for (std::int64_t half = sums.shape[1] / 2; half > 0; half /= 2) {
    MutableView lower = sums;
    lower.shape[1] = half;
    View upper = lower;
    upper.data = column(half).data;
    program.add(elementwise(lower, lower, upper, Op::add, options));
  }
}

void add_stages(Program& program, const Request& request, const Problem& problem, DType dtype) {
  Options options = execution_options(request.options);
  if (problem.reduction.exact) options.accumulator = Accumulator::exact;
  const std::int64_t length = problem.x.shape.back();
  const std::int64_t heads = elements_per_row(problem.out);
  // Any further partial sums would stay 0, and change nothing.
  const std::int64_t most = problem.reduction.exact ? 1 : kDotSums;
  const auto width =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<unsigned>(std::min(length, most))));
  begin_stages(program, request, problem);
  if (problem.out.shape.contains(0)) return;

  Chunks chunks(program, request, problem);
  const View columns = counting(program, length);
  const MutableView scores = program.temporary(dtype, problem.out.shape);
  chunks.for_each(Cut::edges, [&] {
    const MutableView terms = chunks.rows(problem.values, End::source, dtype);
    const View factors = chunks.rows(problem.x, End::target, dtype);
    program.add(elementwise(terms, terms, factors, Op::mul, options));
    chunks.zero_unless_passing(terms);

    const std::int64_t rows = terms.shape[0] * heads;
    const auto as_matrix = [&](const View& dense, std::int64_t extent) {
      const Dims shape{rows, extent};
      return writable({dense.data, dtype, shape, row_major_strides(shape, dtype), dense.device});
    };
    MutableView sums = as_matrix(chunks.temporary(dtype, {0, heads, width}), width);
    // Halves that were interleaved would count as overlapping, and be copied for each chunk.
    sums.strides = column_major_strides(sums.shape, dtype);
    sum_rows(program, sums, as_matrix(terms, length), columns, options);
    View totals = sums;
    totals.shape[1] = 1;
    program.add(copy_request(as_matrix(chunks.part_of(scores), 1), totals, options));
  });
  chunks.zero_skipped(scores);
  assign(program, problem.out, scores, options);
}

void expand(const Request& given, Program& program) {
  check_types_and_options(given);
  Request request = given;
  const View& b = b_of(given);
  const bool is_mixed = given.updates.dtype != b.dtype;
  View& narrow = is_mixed && b.dtype != DType::float32 ? request.weights.value() : request.updates;
  if (is_mixed) {
    const View table = narrow;
    // Lowering reads no element, and a kernel or the stages widen each row as they pick it.
    narrow.dtype = DType::float32;
    Request validated = request;
    Problem problem = lower_dots(validated);
    problem.values = given.updates;
    problem.x = problem.target = b;
    if (program.add_fused(validated, problem)) return;
    if (!gains_from_converting(table, given.indices.shape[0]))
      return add_stages(program, given, problem, DType::float32);
    narrow = converted(program, table, DType::float32);
  }
  std::vector<View> gate;
  pack_inputs(program, request, gate);
  Request validated = request;
  const Problem problem = lower_dots(validated);
  if (!program.add_fused(validated, problem))
    add_stages(program, request, problem, compute_dtype(problem.x.dtype));
}

}  // namespace

constexpr Operator kGatherDot{.name = "gather_dot",
                              .native = true,
                              .op = Op::add,
                              .gathers_updates = true,
                              .target_name = "b",
                              .indices_name = "b_index",
                              .sources_name = "a_index",
                              .data_name = "a",
                              .result_shape = shape_of_scores,
                              .start = zero,
                              .expand = expand};

}  // namespace strew::edges

void strew::gather_dot(const MutableView& out, const View& a, const View& a_index, const View& b,
                       const View& b_index, const Options& options) {
  Call({.row = &edges::kGatherDot,
        .out = out,
        .indices = b_index,
        .updates = a,
        .source_index = a_index,
        .weights = b,
        .omits_x = true,
        .options = options})
      .run();
}
