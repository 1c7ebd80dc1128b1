#include "ops/edges/operands.hpp"

#include "base/layout.hpp"
#include "runtime/passes.hpp"
#include "spec/edges.hpp"

namespace strew::edges {
namespace {

std::int64_t distinct_rows(const View& rows) { return rows.strides[0] == 0 ? 1 : rows.shape[0]; }

}  // namespace

bool gains_from_packing(const View& rows, std::int64_t edges) {
  return kFloats.contains(rows.dtype) && !rows.shape.contains(0) && !has_contiguous_rows(rows) &&
         distinct_rows(rows) <= edges;
}

void pack_inputs(Program& program, Request& request, std::vector<View>& gate) {
  if (program.purpose() != Program::Purpose::run) return;
  const auto pack = [&](View& rows) {
    if (!gains_from_packing(rows, request.indices.shape[0])) return;
    View distinct = rows;
    distinct.shape[0] = distinct_rows(rows);
    const MutableView packed = program.temporary(rows.dtype, distinct.shape);
    program.add(copy_request(packed, distinct, request.options));
    rows = broadcast_to(packed, rows.shape, "the rows");
  };
  pack(request.updates);
  if (request.weights) pack(*request.weights);
  gate.assign(request.gate.begin(), request.gate.end());
  std::ranges::for_each(gate, pack);
  request.gate = gate;
}

void assign(Program& program, const MutableView& to, const View& from, const Options& options) {
  if (to.dtype != from.dtype) return cast(program, to, from);
  program.add(copy_request(to, from, options));
}

}  // namespace strew::edges
