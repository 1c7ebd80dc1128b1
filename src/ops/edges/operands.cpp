#include "ops/edges/operands.hpp"

#include "base/execution_options.hpp"
#include "base/layout.hpp"
#include "base/scratch_limit.hpp"
#include "ops/edges/edges.hpp"
#include "runtime/passes.hpp"
#include "spec/edges.hpp"

namespace strew::edges {
namespace {

constexpr Operator kEndsOfDots{.name = "gather_dot",
                               .native = true,
                               .gathers_updates = true,
                               .target_name = "b",
                               .indices_name = "b_index",
                               .sources_name = "a_index",
                               .data_name = "a"};

std::int64_t distinct_rows(const View& rows) { return rows.strides[0] == 0 ? 1 : rows.shape[0]; }

View distinct(View rows) {
  rows.shape[0] = distinct_rows(rows);
  return rows;
}

}  // namespace

bool gains_from_packing(const View& rows, const Request& request) {
  return kFloats.contains(rows.dtype) && !rows.shape.contains(0) && !has_contiguous_rows(rows) &&
         distinct_rows(rows) <= request.indices.shape[0] &&
         can_spare(request.options.scratch_limit, byte_count(distinct(rows)));
}

MutableView room_to_pack(Program& program, const View& rows, Request& request) {
  request.options.scratch_limit -= Arena::rounded(static_cast<std::size_t>(byte_count(rows)));
  return program.temporary(rows.dtype, rows.shape);
}

// The kernels, which then serve, are several times as fast as the stages.
bool gains_from_converting(const View& table, std::int64_t edges) {
  return distinct_rows(table) / 4 <= edges;
}

void pack_inputs(Program& program, Request& request, std::vector<View>& gate) {
  if (program.purpose() != Program::Purpose::run) return;
  const auto pack = [&](View& rows) {
    if (!gains_from_packing(rows, request)) return;
    const MutableView packed = room_to_pack(program, distinct(rows), request);
    program.add(copy_request(packed, distinct(rows), request.options));
    rows = broadcast_to(packed, rows.shape, "the rows");
  };
  pack(request.updates);
  if (request.weights) pack(*request.weights);
  gate.assign(request.gate.begin(), request.gate.end());
  std::ranges::for_each(gate, pack);
  request.gate = gate;
}

void begin_stages(Program& program, const Request& request, const Problem& problem) {
  program.describe_as(problem);
  // Rows of no elements leave the indices as the only work.
  const MutableView targets = program.temporary(DType::uint8, {problem.target.shape[0], 0});
  Request check{.row = problem.takes_dots ? &kEndsOfDots : &kGatherScatter,
                .out = targets,
                .x = targets,
                .indices = request.indices,
                .updates = program.temporary(DType::uint8, {problem.values.shape[0], 0}),
                .op = Op::set,
                .source_index = request.source_index,
                .options = execution_options(request.options)};
  check.options.negative = request.options.negative;
  check.options.bounds = request.options.bounds;
  program.add(check);
}

View counting(Program& program, std::int64_t end) {
  const MutableView numbers = program.temporary(DType::int64, {end});
  const View same = program.constant(Scalar(std::uint8_t{0}), numbers.shape);
  mark_equal(program, numbers, same, same, Equality::numeric, {1}, 0);
  return numbers;
}

void assign(Program& program, const MutableView& to, const View& from, const Options& options) {
  if (to.dtype != from.dtype) return cast(program, to, from);
  program.add(copy_request(to, from, options));
}

}  // namespace strew::edges
