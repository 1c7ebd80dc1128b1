#include "strew/dialects/numpy.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/rows.hpp"
#include "ops/segments/segments.hpp"
#include "runtime/steps.hpp"
#include "runtime/temporaries.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace numpy {
namespace {

using enum DType;

constexpr std::string_view kAdvice = "NumPy has no way to skip it, so correct the index";

void adapt_ufunc_at(Request& request) {
  if (request.updates.rank() > 0) require_updates_rank_within(request, selection_of(request).shape);
}

// The elements form, but `indices` and `x` broadcast together on the other axes.
void adapt_along_axis(Request& request) {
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

void adapt_put(Request& request) {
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

void adapt_bincount(Request& request) {
  request.axis = 0;
  check_bin_ids(request.indices);
  if (request.updates.shape != request.indices.shape) {
    fail_value("weights has shape ", request.updates.shape, ", but x has ", request.indices.shape);
  }
}

constexpr Operator ufunc_row(std::string_view name, Op op, Nan nan = Nan::propagate) {
  return {.name = name,
          .form = Form::key,
          .op = op,
          .accumulator = Accumulator::element,
          .nan = nan,
          .quirks = {.replace_stored_nan = nan == Nan::skip},
          .in_place = true,
          .advice = kAdvice,
          .target_name = "a",
          .adapt = adapt_ufunc_at};
}

constexpr Operator kPutAlongAxis{.name = "numpy.put_along_axis",
                                 .form = Form::windows,
                                 .op = Op::set,
                                 .in_place = true,
                                 .advice = kAdvice,
                                 .target_name = "arr",
                                 .adapt = adapt_along_axis};

constexpr Operator kTakeAlongAxis{.name = "numpy.take_along_axis",
                                  .direction = Direction::gather,
                                  .form = Form::windows,
                                  .advice = kAdvice,
                                  .target_name = "arr",
                                  .adapt = adapt_along_axis};

constexpr Operator kPut{.name = "numpy.put",
                        .op = Op::set,
                        .index_types = kIntegers - DTypeSet{uint64},
                        .in_place = true,
                        .advice = R"(mode="wrap" or "clip" moves an index into a non-empty array)",
                        .target_name = "the flattened array",
                        .indices_name = "ind",
                        .adapt = adapt_put};

constexpr Operator kBincount{.name = "numpy.bincount",
                             .op = Op::add,
                             .negative = Negative::out_of_range,
                             .element_types = {int64, float64},
                             .advice = "every entry must be the number of a bin",
                             .target_name = "the result",
                             .indices_name = "x",
                             .adapt = adapt_bincount};

constexpr Operator kRows[] = {ufunc_row("numpy.add.at", Op::add),
                              ufunc_row("numpy.subtract.at", Op::sub),
                              ufunc_row("numpy.multiply.at", Op::mul),
                              ufunc_row("numpy.divide.at", Op::div),
                              ufunc_row("numpy.minimum.at", Op::min),
                              ufunc_row("numpy.maximum.at", Op::max),
                              ufunc_row("numpy.fmin.at", Op::min, Nan::skip),
                              ufunc_row("numpy.fmax.at", Op::max, Nan::skip),
                              kPutAlongAxis,
                              kTakeAlongAxis,
                              kPut,
                              kBincount};

// A tensor's elements as one axis, in row-major order: a view where its strides allow, else a copy.
class Flattened {
 public:
  Flattened(const View& tensor, const Options& options, std::string_view name) : view_(tensor) {
    check_view(tensor, "an array");
    const std::int64_t count = element_count(tensor.shape);
    std::int64_t stride = 0;
    std::int64_t walked = 1;
    bool evenly_spaced = true;
    for (int axis = tensor.rank() - 1; axis >= 0 && count > 0 && evenly_spaced; --axis) {
      if (tensor.shape[axis] == 1) continue;
      if (walked == 1) stride = tensor.strides[axis];
      evenly_spaced = tensor.strides[axis] == walked * stride;
      walked *= tensor.shape[axis];
    }
    if (!evenly_spaced) {
      view_ = copy_.emplace(tensor.dtype, tensor.shape, tensor.device, options.stream).view();
      copy(copy_->view(), tensor, options, name);
      stride = size_of(tensor.dtype);
    }
    view_.shape = {count};
    view_.strides = {stride};
  }

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] const std::optional<Buffer>& own_copy() const { return copy_; }

 private:
  View view_;
  std::optional<Buffer> copy_;
};

// Runs a scatter in place on the flattened `array`.
void scatter_flat(const MutableView& array, Request request) {
  if (may_overlap_itself(array)) fail_value("the array may overlap itself; write to a copy");
  const Flattened flat(array, request.options, request.row->name);
  request.x = flat.view();
  request.out = MutableView(const_cast<void*>(request.x.data), array.dtype, request.x.shape,
                            request.x.strides, array.device);
  run_step(request);
  if (const auto& written = flat.own_copy()) {
    copy(array, written->view(), request.options, request.row->name);
  }
}

}  // namespace

void ufunc_at(std::string_view ufunc, const MutableView& a, Key key, const View& b,
              const Options& execution) {
  const std::string name = concat("numpy.", ufunc, ".at");
  const Operator* row = std::ranges::find(kRows, name, &Operator::name);
  if (row == std::end(kRows)) {
    fail_value(name, ": no such call; use add, subtract, multiply, divide, minimum, maximum, ",
               "fmin or fmax");
  }
  Call({.row = row,
        .out = a,
        .x = a,
        .updates = b,
        .key = key,
        .options = execution_only(execution)})
      .run();
}

void put_along_axis(const MutableView& arr, const View& indices, const View& values,
                    std::optional<int> axis, const Options& execution) {
  const Request request{.row = &kPutAlongAxis,
                        .out = arr,
                        .x = arr,
                        .indices = indices,
                        .updates = values,
                        .axis = axis.value_or(0),
                        .options = execution_only(execution)};
  if (axis) return Call(request).run();
  named(kPutAlongAxis.name, [&] {
    check_view(arr, "arr");
    scatter_flat(arr, request);
  });
}

void take_along_axis(const MutableView& out, const View& arr, const View& indices,
                     std::optional<int> axis, const Options& execution) {
  named(kTakeAlongAxis.name, [&] {
    std::optional<Flattened> flat;
    run_step({.row = &kTakeAlongAxis,
              .out = out,
              .x = axis ? arr : flat.emplace(arr, execution, kTakeAlongAxis.name).view(),
              .indices = indices,
              .axis = axis.value_or(0),
              .options = execution_only(execution)});
  });
}

void put(const MutableView& a, const View& ind, const View& v, std::string_view mode,
         const Options& execution) {
  named(kPut.name, [&] {
    check_view(a, "a");
    const Flattened flat_indices(ind, execution, kPut.name);
    const Flattened flat_values(v, execution, kPut.name);
    View indices = flat_indices.view();
    View values = flat_values.view();
    const std::int64_t period = values.shape[0];
    // Without values NumPy does nothing, and looks at the indices only if `a` is empty.
    if (period == 0 && !a.shape.contains(0)) indices.shape[0] = 0;
    if (period == 0 && indices.shape[0] > 0) fail_index("there are indices, but a is empty");

    const std::int64_t count = indices.shape[0];
    std::optional<Buffer> repeated;
    if (period > 1 && period < count) {
      repeated.emplace(v.dtype, Dims{ceil_div(count, period), period}, v.device, execution.stream);
      copy(repeated->view(), values, execution, kPut.name);
      values = select(repeated->view(), 0, 0);
    }
    if (period > 1) values.shape[0] = count;
    scatter_flat(a, {.row = &kPut,
                     .indices = indices,
                     .updates = values,
                     .mode = mode,
                     .options = execution_only(execution)});
  });
}

std::int64_t bincount_length(const View& x, std::int64_t minlength, const Options& execution) {
  return named(kBincount.name, [&] {
    check_bin_ids(x);
    if (minlength < 0) fail_value("minlength is ", minlength, ", below zero");
    return std::max(segments::count_segments(x, execution, kBincount.name), minlength);
  });
}

void bincount(const MutableView& out, const View& x, const std::optional<View>& weights,
              const Options& execution) {
  named(kBincount.name, [&] {
    if (out.rank() != 1) fail_value("out has shape ", out.shape, ", but must be 1-D");
    const Constant zero(scalar_of(weights ? float64 : int64, 0), x.device, execution.stream);
    const Constant one(Scalar(std::int64_t{1}), x.device, execution.stream);
    run_step({.row = &kBincount,
              .out = out,
              .x = zero.view(out.shape),
              .indices = x,
              .updates = weights.value_or(one.view(x.shape)),
              .options = execution_only(execution)});
  });
}

}  // namespace numpy

std::span<const Operator> numpy_rows() { return numpy::kRows; }

}  // namespace strew::dialects
