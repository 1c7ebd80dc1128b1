#include "strew/dialects/numpy.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "ops/segments/ids.hpp"
#include "runtime/passes.hpp"
#include "runtime/run.hpp"
#include "runtime/shapes.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace numpy {
namespace {

using enum DType;

constexpr std::string_view kAdvice = "NumPy has no way to skip it, so correct the index";

void canonicalize_ufunc_at(Request& request) {
  if (request.updates.rank() > 0) require_updates_rank_within(request, selection_of(request).shape);
}

// The elements form, but `indices` and `x` broadcast together on the other axes.
void canonicalize_along_axis(Request& request) {
  const Dims& shape = request.x.shape;
  const int indexed = normalize_axis(request.axis, shape.size(), "arr");
  if (request.indices.rank() != shape.size()) {
    fail_value("indices has shape ", request.indices.shape, ", but needs the rank of arr, ", shape);
  }
  ScatterDims dims{.scatter_dims_to_operand_dims = {indexed}, .index_vector_dim = shape.size()};
  Dims steps = request.indices.shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis == indexed || shape[axis] == 1) {
      dims.inserted_window_dims.push_back(axis);
    } else if (steps[axis] == 1 || steps[axis] == shape[axis]) {
      dims.input_batching_dims.push_back(axis);
      steps[axis] = shape[axis];
    } else {
      fail_index("indices has shape ", request.indices.shape, " and arr ", shape,
                 ", which do not broadcast together on axis ", axis);
    }
  }
  dims.scatter_indices_batching_dims = dims.input_batching_dims;
  request.dims = dims;
  request.indices = broadcast_to(request.indices, steps, "indices");
  if (request.row->direction == Direction::gather) {
    request.slice_sizes = shape;
    for (std::int64_t& size : request.slice_sizes) size = std::min<std::int64_t>(size, 1);
    return;
  }
  View& values = request.updates;
  while (values.rank() > steps.size() && values.shape[0] == 1) values = select(values, 0, 0);
  values = broadcast_to(values, steps, "values");
}

void canonicalize_put(Request& request) {
  const std::string_view mode = request.mode;
  request.axis = 0;
  if (mode == "wrap") {
    request.options.bounds = Bounds::periodic;
  } else if (mode == "clip") {
    request.options.negative = Negative::out_of_range;
    request.options.bounds = Bounds::clamp;
  } else if (!mode.empty() && mode != "raise") {
    fail_value("unknown mode \"", mode, R"("; use "raise", "wrap" or "clip")");
  }
}

void check_bin_ids(const View& x) {
  if (x.rank() != 1) fail_value("x has shape ", x.shape, ", but must be 1-D");
}

// A count has one int64 for its updates, and a weighted sum has float64 weights.
void canonicalize_bincount(Request& request) {
  request.axis = 0;
  check_bin_ids(request.indices);
  const View& weights = request.updates;
  if (weights.shape != request.indices.shape && (weights.rank() > 0 || weights.dtype != int64)) {
    fail_value("weights has shape ", weights.shape, ", but x has ", request.indices.shape);
  }
}

SegmentAxes all_axes(const Request& request) { return {0, request.updates.rank()}; }

std::int64_t count_bins(const Request& request) {
  check_bin_ids(request.indices);
  if (request.min_size < 0) fail_value("minlength is ", request.min_size, ", below zero");
  return std::max(segments::count_ids(request), request.min_size);
}

Scalar zero(Request& request) { return scalar_of(request.x.dtype, 0); }

constexpr Operator ufunc_operator(std::string_view name, Op op, Nan nan = Nan::propagate) {
  return {.name = name,
          .form = Form::key,
          .op = op,
          .accumulator = Accumulator::element,
          .nan = nan,
          .quirks = {.replace_stored_nan = nan == Nan::skip},
          .in_place = true,
          .advice = kAdvice,
          .target_name = "a",
          .canonicalize = canonicalize_ufunc_at};
}

constexpr Operator kPutAlongAxis{.name = "numpy.put_along_axis",
                                 .form = Form::windows,
                                 .op = Op::set,
                                 .in_place = true,
                                 .advice = kAdvice,
                                 .target_name = "arr",
                                 .canonicalize = canonicalize_along_axis};

constexpr Operator kTakeAlongAxis{.name = "numpy.take_along_axis",
                                  .direction = Direction::gather,
                                  .form = Form::windows,
                                  .advice = kAdvice,
                                  .target_name = "arr",
                                  .canonicalize = canonicalize_along_axis};

constexpr Operator kPut{.name = "numpy.put",
                        .op = Op::set,
                        .index_types = kIntegers - DTypeSet{uint64},
                        .in_place = true,
                        .advice = R"(mode="wrap" or "clip" moves an index into a non-empty array)",
                        .target_name = "the flattened array",
                        .indices_name = "ind",
                        .canonicalize = canonicalize_put};

constexpr Operator kBincount{.name = "numpy.bincount",
                             .op = Op::add,
                             .negative = Negative::out_of_range,
                             .element_types = {int64, float64},
                             .advice = "every entry must be the number of a bin",
                             .target_name = "the result",
                             .indices_name = "x",
                             .data_name = "weights",
                             .size_name = "num_segments to strew.segment_reduce",
                             .canonicalize = canonicalize_bincount,
                             .segment_axes = all_axes,
                             .count = count_bins,
                             .start = zero};

// A tensor's elements as one axis, in row-major order, if its strides allow that.
template <class Memory>
std::optional<BasicView<Memory>> flat_view(BasicView<Memory> tensor) {
  if (tensor.shape.contains(0)) tensor.shape = tensor.strides = {0};
  merge_axes(tensor.shape, {&tensor.strides, 1});
  return tensor.rank() == 1 ? std::optional(tensor) : std::nullopt;
}

// `flat_view`, or a flat copy where the strides rule that out.
View flattened(const View& tensor, const Options& options, Program& program) {
  check_on(program.device(), tensor, "an array");
  if (const auto flat = flat_view(tensor)) return *flat;
  const MutableView copy = program.temporary(tensor.dtype, tensor.shape);
  program.add(copy_request(copy, tensor, options));
  return {copy.data, copy.dtype, {element_count(copy.shape)}, {size_of(copy.dtype)}, copy.device};
}

// Runs `op_def` on the flattened `x` and `out`.
void scatter_flat(const Operator& op_def, Request request, Program& program) {
  const MutableView out = request.out;
  const View x = request.x;
  request.row = &op_def;
  request.x = flattened(x, request.options, program);
  check_result(out, x.dtype, x.shape, x.device, "the array");
  if (const auto flat = flat_view(out)) {
    request.out = *flat;
    return program.add(request);
  }
  request.out = program.temporary(x.dtype, request.x.shape);
  program.add(request);
  const View written(request.out.data, x.dtype, x.shape, row_major_strides(x.shape, x.dtype),
                     x.device);
  program.add(copy_request(out, written, request.options));
}

void put_along_flat(const Request& request, Program& program) {
  scatter_flat(kPutAlongAxis, request, program);
}

void take_along_flat(const Request& given, Program& program) {
  Request request = given;
  request.row = &kTakeAlongAxis;
  request.x = flattened(given.x, given.options, program);
  program.add(request);
}

// The values repeat as often as the indices need.
void put_flat(const Request& given, Program& program) {
  Request request = given;
  View& indices = request.indices = flattened(given.indices, given.options, program);
  View& values = request.updates = flattened(given.updates, given.options, program);
  const std::int64_t period = values.shape[0];
  // Without values NumPy does nothing, and looks at the indices only if `a` is empty.
  if (period == 0 && !given.x.shape.contains(0)) indices.shape[0] = 0;
  if (period == 0 && indices.shape[0] > 0) fail_index("there are indices, but a is empty");

  const std::int64_t count = indices.shape[0];
  if (period > 1 && period < count) {
    const MutableView repeated = program.temporary(values.dtype, {ceil_div(count, period), period});
    program.add(copy_request(repeated, values, given.options));
    values = select(repeated, 0, 0);
  }
  if (period > 1) values.shape[0] = count;
  scatter_flat(kPut, request, program);
}

// The variant of `op_def` that indexes the flattened array.
constexpr Operator flat(Operator op_def, std::string_view name,
                        void (*expand)(const Request&, Program&)) {
  op_def.name = name;
  op_def.expand = expand;
  return op_def;
}

constexpr Operator kPutAlongFlat = flat(kPutAlongAxis, "numpy.put_along_axis/flat", put_along_flat);
constexpr Operator kTakeAlongFlat =
    flat(kTakeAlongAxis, "numpy.take_along_axis/flat", take_along_flat);
constexpr Operator kPutFlat = flat(kPut, "numpy.put/flat", put_flat);

constexpr Operator kOperators[] = {ufunc_operator("numpy.add.at", Op::add),
                                   ufunc_operator("numpy.subtract.at", Op::sub),
                                   ufunc_operator("numpy.multiply.at", Op::mul),
                                   ufunc_operator("numpy.divide.at", Op::div),
                                   ufunc_operator("numpy.minimum.at", Op::min),
                                   ufunc_operator("numpy.maximum.at", Op::max),
                                   ufunc_operator("numpy.fmin.at", Op::min, Nan::skip),
                                   ufunc_operator("numpy.fmax.at", Op::max, Nan::skip),
                                   kPutAlongAxis,
                                   kTakeAlongAxis,
                                   kPut,
                                   kBincount,
                                   kPutAlongFlat,
                                   kTakeAlongFlat,
                                   kPutFlat};

}  // namespace

void ufunc_at(std::string_view ufunc, const MutableView& a, Key key, const View& b,
              const Options& execution) {
  const std::string name = concat("numpy.", ufunc, ".at");
  const Operator* op_def = std::ranges::find(kOperators, name, &Operator::name);
  if (op_def == std::end(kOperators)) {
    fail_value(name, ": no such call; use add, subtract, multiply, divide, minimum, maximum, ",
               "fmin or fmax");
  }
  run_on(*op_def, a, a, /*indices=*/{}, b, {.key = key, .options = execution_only(execution)});
}

void put_along_axis(const MutableView& arr, const View& indices, const View& values,
                    std::optional<int> axis, const Options& execution) {
  run_on(axis ? kPutAlongAxis : kPutAlongFlat, arr, arr, indices, values,
         {.axis = axis.value_or(0), .options = execution_only(execution)});
}

void take_along_axis(const MutableView& out, const View& arr, const View& indices,
                     std::optional<int> axis, const Options& execution) {
  run_on(axis ? kTakeAlongAxis : kTakeAlongFlat, out, arr, indices,
         {.axis = axis.value_or(0), .options = execution_only(execution)});
}

void put(const MutableView& a, const View& ind, const View& v, std::string_view mode,
         const Options& execution) {
  run_on(kPutFlat, a, a, ind, v, {.mode = mode, .options = execution_only(execution)});
}

std::int64_t bincount_length(const View& x, std::int64_t minlength, const Options& execution) {
  return named(kBincount.name, [&] {
    return count_bins({.row = &kBincount,
                       .indices = x,
                       .options = execution_only(execution),
                       .min_size = minlength});
  });
}

void bincount(const MutableView& out, const View& x, const std::optional<View>& weights,
              const Options& execution) {
  named(kBincount.name, [&] {
    if (out.rank() != 1) fail_value("out has shape ", out.shape, ", but must be 1-D");
    if (weights && weights->dtype != float64) {
      fail_type("weights has dtype ", weights->dtype, ", but must be float64");
    }
    Request request{.row = &kBincount,
                    .out = out,
                    .indices = x,
                    .updates = weights.value_or(View(nullptr, int64, {}, {}, x.device)),
                    .omits_x = true,
                    .options = execution_only(execution)};
    if (!weights) request.value = Scalar(std::int64_t{1});
    Call(request).run();
  });
}

}  // namespace numpy

std::span<const Operator> numpy_operators() { return numpy::kOperators; }

}  // namespace strew::dialects
