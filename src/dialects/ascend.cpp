#include "strew/dialects/ascend.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "runtime/run.hpp"

namespace strew::dialects {
namespace ascend {
namespace {

constexpr int kRankLimit = 8;

// The cache form checks the rest.
void canonicalize_scatter(Request& request) {
  const Dims& data = request.x.shape;
  const Dims& updates = request.updates.shape;
  if (!request.mode.empty() && request.mode != "update" && request.mode != "none") {
    fail_value("reduce is \"", request.mode, R"(", but must be "update", "none" or empty)");
  }
  require_rank("data", data, 2, kRankLimit);
  if (updates.size() != data.size()) {
    fail_value("updates has shape ", updates, ", but needs the rank of data, whose shape is ",
               data);
  }
  if (data.contains(0) || updates.contains(0) || request.indices.shape.contains(0)) {
    fail_value("empty tensors are not supported: data has shape ", data, ", indices ",
               request.indices.shape, " and updates ", updates);
  }
  if (request.indices.rank() == 0 && updates[0] != 1) {
    fail_value("0-d indices need one batch entry in updates, which has ", updates[0]);
  }
  if (updates[0] > data[0]) {
    fail_value("updates has ", updates[0], " batch entries, but data has only ", data[0]);
  }
}

bool has_unknown_rank(const Dims& shape) { return shape == Dims{kUnknownRank}; }

bool may_equal(std::int64_t a, std::int64_t b) { return a < 0 || b < 0 || a == b; }

void check_extents(std::string_view name, const Dims& shape) {
  const auto is_valid = [](std::int64_t extent) { return extent >= kUnknownExtent; };
  if (!has_unknown_rank(shape) && !std::ranges::all_of(shape, is_valid)) {
    fail_value(name, " has shape ", shape,
               "; use -1 for an unknown extent, [-2] for an unknown rank");
  }
}

// The operator's stated constraints. They define no empty tuple.
void check_shapes(const Dims& x, const Dims& indices, const Dims& updates) {
  require_rank("x", x, 1, kRankLimit);
  const std::int64_t depth = tuple_depth(x, indices);
  if (depth == 0)
    fail_value("indices has shape ", indices, ", but a tuple needs at least one component");
  if (depth == kUnknownExtent || has_unknown_rank(updates)) return;
  Dims expected(indices.begin(), indices.end() - 1);
  for (auto axis = static_cast<int>(depth); axis < x.size(); ++axis) expected.push_back(x[axis]);
  // One scalar may come in any shape of ones.
  const auto may_be_one = [](std::int64_t extent) { return may_equal(extent, 1); };
  if (expected.empty() && std::ranges::all_of(updates, may_be_one)) return;
  if (!std::ranges::equal(updates, expected, may_equal)) {
    fail_value("updates has shape ", updates, ", but x ", x, " and indices ", indices, " call for ",
               expected);
  }
}

void canonicalize_tensor_scatter_sub(Request& request) {
  View& updates = request.updates;
  check_shapes(request.x.shape, request.indices.shape, updates.shape);
  if (request.indices.rank() == 1 && request.indices.shape[0] == request.x.rank()) {
    updates.shape.clear();
    updates.strides.clear();
  }
  request.quirks.flat_bounds = request.mode == "flat_bounds";
  if (!request.quirks.flat_bounds && !request.mode.empty()) {
    fail_value("unknown mode \"", request.mode, R"("; use "flat_bounds" or none)");
  }
}

using enum DType;

constexpr Operator kScatter{
    .name = "ascend.scatter",
    .form = Form::cache,
    .op = Op::set,
    .negative = Negative::out_of_range,
    .element_types = {int8, uint8, int32, float16, bfloat16, float32, float8_e4m3fn, float8_e5m2},
    .index_types = {int32, int64},
    .in_place = true,
    .advice = "Ascend has no way to skip it, so correct the index",
    .target_name = "data",
    .indices_name = "indices",
    .canonicalize = canonicalize_scatter};

constexpr Operator kTensorScatterSub{.name = "ascend.tensor_scatter_sub",
                                     .form = Form::nd,
                                     .op = Op::sub,
                                     .negative = Negative::out_of_range,
                                     .bounds = Bounds::drop,
                                     .accumulator = Accumulator::element,
                                     .element_types = {float16, float32, int32, int8, uint8},
                                     .index_types = {int32, int64},
                                     .canonicalize = canonicalize_tensor_scatter_sub};

}  // namespace

void scatter(const MutableView& data, const View& indices, const View& updates, int axis,
             const Options& execution) {
  run_on(kScatter, data, data, indices, updates,
         {.axis = axis, .options = execution_only(execution)});
}

void tensor_scatter_sub(const MutableView& y, const View& x, const View& indices,
                        const View& updates, bool flat_bounds, const Options& execution) {
  run_on(kTensorScatterSub, y, x, indices, updates,
         {.mode = flat_bounds ? "flat_bounds" : "", .options = execution_only(execution)});
}

Dims infer_tensor_scatter_sub(const Dims& x, const Dims& indices,
                              const std::optional<Dims>& updates) {
  named("ascend.infer_tensor_scatter_sub", [&] {
    check_extents("x", x);
    check_extents("indices", indices);
    if (updates) check_extents("updates", *updates);
    if (has_unknown_rank(x) || has_unknown_rank(indices)) return;
    tuple_depth(x, indices);
    if (updates) check_shapes(x, indices, *updates);
  });
  return x;
}

}  // namespace ascend

std::span<const Operator> ascend_operators() {
  static constexpr Operator kOperators[] = {ascend::kScatter, ascend::kTensorScatterSub};
  return kOperators;
}

}  // namespace strew::dialects
