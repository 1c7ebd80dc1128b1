#include "strew/dialects/torch_scatter.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/rows.hpp"
#include "ops/segments/groups.hpp"
#include "ops/segments/passes.hpp"
#include "ops/segments/segments.hpp"
#include "runtime/steps.hpp"
#include "runtime/temporaries.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace torch_scatter {
namespace {

using segments::Equality;
using segments::fill_where_equal;
using segments::Groups;

constexpr DTypeSet kReal = kIntegers | kFloats;
constexpr DTypeSet kIndexTypes{DType::int32, DType::int64};

// Layout: how an index lies against `src`.

void check_operands(const View& src, const View& index, std::string_view name) {
  check_view(src, "src");
  check_view(index, name);
  if (!kIndexTypes.contains(index.dtype)) {
    fail_type(name, " has dtype ", index.dtype, ", but must be one of ", kIndexTypes);
  }
}

View stretch(View index, const Dims& shape) {
  while (index.rank() < shape.size()) index = expand_dims(index, index.rank());
  return broadcast_to(index, shape, "index, with its added axes,");
}

View lay_along(View index, int dim, const Dims& shape) {
  if (index.rank() == 1) {
    for (int axis = 0; axis < dim; ++axis) index = expand_dims(index, 0);
  }
  return stretch(index, shape);
}

int last_axis(const View& src, const View& index, std::string_view name) {
  check_operands(src, index, name);
  if (index.rank() == 0 || index.rank() > src.rank()) {
    fail_value(name, " has shape ", index.shape,
               ", but needs at least one axis and no more than src, whose shape is ", src.shape);
  }
  return index.rank() - 1;
}

Dims with_extent(Dims shape, int dim, std::int64_t extent) {
  shape[dim] = extent;
  element_count(shape);
  return shape;
}

// The shape of `src` up to `dim`, with `extent` there.
Dims leading_shape(const View& src, int dim, std::int64_t extent) {
  return with_extent({src.shape.begin(), src.shape.begin() + dim + 1}, dim, extent);
}

void check_other_axes(const View& out, const View& src, int dim) {
  if (out.rank() != src.rank() || out.shape != with_extent(src.shape, dim, out.shape[dim])) {
    fail_value("out has shape ", out.shape, ", but may differ from that of src, ", src.shape,
               ", only on axis ", dim);
  }
}

// Rows: in each, `x` is the original's `out`, or what it starts from.

void check_real(Op op, DType dtype) {
  if (!kReal.contains(dtype)) {
    fail_type("src has dtype ", dtype, ", but ", op, " takes only ", kReal);
  }
}

Op op_named(std::string_view reduce, bool has_mul) {
  if (reduce == "sum" || reduce == "add") return Op::add;
  if (reduce == "mean" || reduce == "min" || reduce == "max" || (has_mul && reduce == "mul")) {
    return parse<Op>(reduce);
  }
  fail_value("reduce is \"", reduce, R"(", but must be "sum", "add", )", has_mul ? "\"mul\", " : "",
             R"("mean", "min" or "max")");
}

void adapt_scatter(Request& request) {
  const View& src = request.updates;
  const Op op = request.op = op_named(request.mode.empty() ? "sum" : request.mode, true);
  request.axis = normalize_axis(request.axis, src.rank(), "src");
  request.indices = lay_along(request.indices, request.axis, src.shape);
  // Sums are PyTorch's `scatter_add_`, and the rest is the package's own loop.
  if (op != Op::add) check_real(op, src.dtype);
  if (op != Op::add && op != Op::mean) check_other_axes(request.x, src, request.axis);
  if (op == Op::mul) request.options.accumulator = Accumulator::element;
}

void adapt_segment(Request& request) {
  request.op = op_named(request.mode.empty() ? "sum" : request.mode, false);
  request.axis = last_axis(request.updates, request.indices, "index");
  request.indices = stretch(request.indices, request.updates.shape);
  check_other_axes(request.x, request.updates, request.axis);
}

void adapt_gather(Request& request) {
  View& index = request.indices;
  const int dim = request.axis = last_axis(request.x, index, "index");
  if (index.shape != leading_shape(request.x, dim, index.shape[dim])) {
    fail_value("index has shape ", index.shape, ", but all its axes but the last must be those of ",
               "src, whose shape is ", request.x.shape);
  }
  index = stretch(index, with_extent(request.x.shape, dim, index.shape[dim]));
}

constexpr Operator kScatter{
    .name = "torch_scatter.scatter",
    .form = Form::elements,
    .negative = Negative::out_of_range,
    .nan = Nan::skip,
    .quirks = {.mean_narrows_sum = true, .mean_omits_self_from_count = true},
    .element_types = kAllTypes - kOpaque,
    .index_types = kIndexTypes,
    .advice = "correct the index, or pass a larger dim_size",
    .target_name = "the result",
    .adapt = adapt_scatter};

constexpr Operator kSegmentCoo = [] {
  Operator row = kScatter;
  row.name = "torch_scatter.segment_coo";
  row.quirks.mean_truncates = true;
  row.element_types = kReal;
  row.adapt = adapt_segment;
  return row;
}();

constexpr Operator kGatherCoo{.name = "torch_scatter.gather_coo",
                              .direction = Direction::gather,
                              .form = Form::elements,
                              .negative = Negative::out_of_range,
                              .element_types = kReal,
                              .index_types = kIndexTypes,
                              .advice = "correct the index",
                              .target_name = "src",
                              .adapt = adapt_gather};

// Pointers become an index, with -1 for the elements in no segment.
constexpr Operator for_pointers(Operator row, std::string_view name) {
  row.name = name;
  row.negative = Negative::drop;
  return row;
}

constexpr Operator kSegmentCsr = for_pointers(kSegmentCoo, "torch_scatter.segment_csr");
constexpr Operator kGatherCsr = for_pointers(kGatherCoo, "torch_scatter.gather_csr");

// Steps.

// One reduction of `src`, whose `out` and `x` are still to be chosen.
Request request_for(const Operator& row, const View& src, const View& index, int dim,
                    std::string_view reduce, const Options& options) {
  return {.row = &row,
          .indices = index,
          .updates = src,
          .axis = dim,
          .mode = reduce,
          .options = execution_only(options)};
}

void reduce_into(const MutableView& out, const View& start, Request request) {
  request.out = out;
  request.x = start;
  run_step(request);
}

Groups groups_of(const Request& request) {
  return {*request.row, lay_along(request.indices, request.axis, request.updates.shape),
          request.axis, request.options};
}

Scalar worst_finite(Op op, DType dtype) {
  check_real(op, dtype);
  return op == Op::max ? lowest_of(dtype) : highest_of(dtype);
}

// `finish(extremes)` may change them before they are stored.
template <class Finish>
void find_extremes(const Output& out, const View& start, const Request& request, Finish finish) {
  const View& src = request.updates;
  void* stream = request.options.stream;
  check_result(out.values, src.dtype, out.values.shape, src.device, "out");
  if (out.arg) {
    check_result(*out.arg, DType::int64, out.values.shape, src.device, "arg");
    if (may_overlap(*out.arg, out.values)) fail_value("arg and out overlap");
  }
  const Buffer extremes(src.dtype, out.values.shape, src.device, stream);
  reduce_into(extremes.view(), start, request);
  std::optional<Buffer> arg;
  if (out.arg) {
    const MutableView& first =
        arg.emplace(DType::int64, out.values.shape, src.device, stream).view();
    const std::int64_t none = src.shape[request.axis];
    groups_of(request).find(first, src, extremes.view(), Equality::numeric, none);
    // Only a strict improvement wins.
    fill_where_equal(first, extremes.view(), start, Scalar(none), request.options);
  }
  finish(extremes.view());
  const std::string_view name = request.row->name;
  if (!out.arg || !arg) return copy(out.values, extremes.view(), request.options, name);
  copy_both(out.values, extremes.view(), *out.arg, arg->view(), request.options, name);
}

void reduce_by_index(const Output& out, Op op, const Request& request) {
  const View& src = request.updates;
  const Dims& shape = out.values.shape;
  check_view(out.values, "out");
  if (out.values.dtype != src.dtype) {
    fail_type("out has dtype ", out.values.dtype, ", but src has ", src.dtype,
              "; cast one to the other");
  }
  if (op == Op::min || op == Op::max) {
    const Constant worst(worst_finite(op, src.dtype), src.device, request.options.stream);
    const View start = out.given ? View(out.values) : worst.view(shape);
    return find_extremes(out, start, request, [&](const MutableView& extremes) {
      if (out.given) return;
      fill_where_equal(extremes, extremes, start, scalar_of(src.dtype, 0), request.options);
    });
  }
  if (out.arg) fail_value("only min and max give an arg");
  if (out.given) return reduce_into(out.values, out.values, request);
  // The original gives zeros for an empty `src`, whatever the reduction.
  const bool ones = op == Op::mul && !src.shape.contains(0);
  const Constant start(scalar_of(src.dtype, ones ? 1 : 0), src.device, request.options.stream);
  reduce_into(out.values, start.view(shape), request);
}

Dims shape_by_index(std::string_view name, const View& src, const View& laid_out, int dim,
                    std::optional<std::int64_t> dim_size, const Options& options) {
  if (dim_size && *dim_size < 0) fail_value("dim_size is ", *dim_size, ", but cannot be negative");
  return with_extent(src.shape, dim,
                     dim_size ? *dim_size : segments::count_segments(laid_out, options, name));
}

void normalize(std::string_view name, segments::SoftmaxRules rules, const MutableView& out,
               const View& src, const View& index, int dim, std::optional<std::int64_t> dim_size,
               const Options& options) {
  named(name, [&] {
    check_operands(src, index, "index");
    if (!kFloats.contains(src.dtype)) {
      fail_type("src has dtype ", src.dtype, ", but must be one of ", kFloats);
    }
    check_result(out, src.dtype, src.shape, src.device, "out");
    Operator row = kScatter;
    row.name = name;
    dim = normalize_axis(dim, src.rank(), "src");
    const Request request = request_for(row, src, index, dim, "max", options);
    const Groups groups = groups_of(request);
    const Buffer maxima(src.dtype, shape_by_index(name, src, groups.ids, dim, dim_size, options),
                        src.device, options.stream);
    reduce_by_index({maxima.view()}, Op::max, request);
    rules.steps = rules.sums = src.dtype;
    rules.accumulator = Accumulator::automatic;
    softmax(out, src, maxima.view(), groups, rules);
  });
}

// `indptr` with its leading axes broadcast to those of `src`.
View stretch_pointers(const View& src, const View& indptr) {
  if (indptr.plan != nullptr) fail_type("indptr is a plan, but must be an array of pointers");
  const int dim = last_axis(src, indptr, "indptr");
  return broadcast_to(indptr, leading_shape(src, dim, indptr.shape[dim]), "indptr");
}

std::int64_t count_between(const View& pointers) {
  return std::max<std::int64_t>(pointers.shape.back() - 1, 0);
}

// One pointer of each segment, laid against a result.
View pointer_of_each(View pointers, int offset, const Dims& shape) {
  pointers.shape.back() = count_between(pointers);
  if (!pointers.shape.contains(0)) {
    pointers.data = bytes_of(pointers) + offset * pointers.strides.back();
  }
  return stretch(pointers, shape);
}

// The segment of each of `extent` elements. Batch entries that share pointers share these too.
class ExpandedPointers {
 public:
  ExpandedPointers(const View& src, const View& indptr, std::int64_t extent, const Options& options)
      : shape_(leading_shape(src, indptr.rank() - 1, extent)),
        ids_(DType::int64, with_extent(indptr.shape, indptr.rank() - 1, extent), src.device,
             options.stream) {
    check_on(src.device, indptr, "indptr");
    segments::expand_pointers(ids_.view(), indptr, "indptr", options);
  }

  [[nodiscard]] View view() const { return broadcast_to(ids_.view(), shape_, "indptr"); }

 private:
  Dims shape_;
  Buffer ids_;
};

}  // namespace

Dims scatter_shape(const View& src, const View& index, int dim,
                   std::optional<std::int64_t> dim_size, const Options& options) {
  return named(kScatter.name, [&] {
    check_operands(src, index, "index");
    dim = normalize_axis(dim, src.rank(), "src");
    return shape_by_index(kScatter.name, src, lay_along(index, dim, src.shape), dim, dim_size,
                          options);
  });
}

void scatter(const Output& out, const View& src, const View& index, int dim,
             std::string_view reduce, const Options& options) {
  named(kScatter.name, [&] {
    check_operands(src, index, "index");
    dim = normalize_axis(dim, src.rank(), "src");
    reduce_by_index(out, op_named(reduce, true),
                    request_for(kScatter, src, index, dim, reduce, options));
  });
}

void scatter_softmax(const MutableView& out, const View& src, const View& index, int dim,
                     std::optional<std::int64_t> dim_size, const Options& options) {
  normalize("torch_scatter.scatter_softmax", {}, out, src, index, dim, dim_size, options);
}

void scatter_log_softmax(const MutableView& out, const View& src, const View& index, int dim,
                         double eps, std::optional<std::int64_t> dim_size, const Options& options) {
  normalize("torch_scatter.scatter_log_softmax", {.log = true, .epsilon = eps}, out, src, index,
            dim, dim_size, options);
}

Dims segment_coo_shape(const View& src, const View& index, std::optional<std::int64_t> dim_size,
                       const Options& options) {
  return named(kSegmentCoo.name, [&] {
    const int dim = last_axis(src, index, "index");
    const View stretched = stretch(index, leading_shape(src, dim, src.shape[dim]));
    return shape_by_index(kSegmentCoo.name, src, stretched, dim, dim_size, options);
  });
}

void segment_coo(const Output& out, const View& src, const View& index, std::string_view reduce,
                 const Options& options) {
  named(kSegmentCoo.name, [&] {
    const int dim = last_axis(src, index, "index");
    reduce_by_index(out, op_named(reduce, false),
                    request_for(kSegmentCoo, src, index, dim, reduce, options));
  });
}

Dims segment_csr_shape(const View& src, const View& indptr) {
  return named(kSegmentCsr.name, [&] {
    const View pointers = stretch_pointers(src, indptr);
    return with_extent(src.shape, pointers.rank() - 1, count_between(pointers));
  });
}

void segment_csr(const Output& out, const View& src, const View& indptr, std::string_view reduce,
                 const Options& options) {
  const Dims shape = segment_csr_shape(src, indptr);
  named(kSegmentCsr.name, [&] {
    const Op op = op_named(reduce, false);
    const int dim = indptr.rank() - 1;
    const ExpandedPointers ids(src, indptr, src.shape[dim], options);
    const Request request = request_for(kSegmentCsr, src, ids.view(), dim, reduce, options);
    // With nothing to reduce, the original leaves a given `out` alone.
    if (out.given && src.shape.contains(0)) return reduce_by_index(out, op, request);
    check_result(out.values, src.dtype, shape, src.device, "out");
    if (op != Op::min && op != Op::max)
      return reduce_by_index({out.values, false, out.arg}, op, request);

    // The original starts from the end of float32's range, which is beyond a 16-bit float's.
    const bool narrow = src.dtype == DType::float16 || src.dtype == DType::bfloat16;
    const Constant start(narrow ? identity_of(op, src.dtype) : worst_finite(op, src.dtype),
                         src.device, options.stream);
    find_extremes(out, start.view(shape), request, [&](const MutableView& extremes) {
      fill_where_equal(extremes, pointer_of_each(indptr, 0, shape),
                       pointer_of_each(indptr, 1, shape), scalar_of(src.dtype, 0), options);
    });
  });
}

Dims gather_coo_shape(const View& src, const View& index) {
  return result_shape({.row = &kGatherCoo, .x = src, .indices = index});
}

void gather_coo(const MutableView& out, const View& src, const View& index,
                const Options& options) {
  named(kGatherCoo.name, [&] {
    run_step({.row = &kGatherCoo,
              .out = out,
              .x = src,
              .indices = index,
              .options = execution_only(options)});
  });
}

Dims gather_csr_shape(const View& src, const View& indptr, const Options& options) {
  return named(kGatherCsr.name, [&] {
    const View pointers = stretch_pointers(src, indptr);
    const std::int64_t largest = segments::count_segments(pointers, options, kGatherCsr.name) - 1;
    return with_extent(src.shape, pointers.rank() - 1,
                       src.shape.contains(0) ? 0 : std::max<std::int64_t>(largest, 0));
  });
}

void gather_csr(const Output& out, const View& src, const View& indptr, const Options& options) {
  named(kGatherCsr.name, [&] {
    const View pointers = stretch_pointers(src, indptr);
    const int dim = pointers.rank() - 1;
    const Dims& shape = out.values.shape;
    if (src.shape[dim] != 0 && src.shape[dim] != count_between(pointers)) {
      fail_value("src has ", src.shape[dim], " entries on axis ", dim, ", but indptr marks ",
                 count_between(pointers), " segments");
    }
    if (out.arg) fail_value("only min and max give an arg");
    check_other_axes(out.values, src, dim);
    check_result(out.values, src.dtype, shape, src.device, "out");
    if (src.shape.contains(0) && (out.given || shape.contains(0))) return;

    const ExpandedPointers ids(src, indptr, shape[dim], options);
    Request request{.row = &kGatherCsr,
                    .out = out.values,
                    .x = src,
                    .indices = ids.view(),
                    .options = execution_only(options)};
    if (!out.given) return run_step(request);

    // Gathers aside, then puts back the old values of the elements in no segment.
    const Buffer gathered(src.dtype, shape, src.device, options.stream);
    request.out = gathered.view();
    run_step(request);
    const Buffer kept(DType::int64, request.indices.shape, src.device, options.stream);
    const Constant outside(Scalar(std::int64_t{-1}), src.device, options.stream);
    segments::mark_equal(kept.view(), request.indices, outside.view(request.indices.shape),
                         Equality::numeric, with_extent(Dims::filled(dim + 1, 0), dim, 1), -1,
                         options);
    const Groups groups{kGatherCsr, stretch(kept.view(), shape), dim, request.options};
    groups.reduce(out.values, gathered.view(), out.values, Op::set);
  });
}

}  // namespace torch_scatter

std::span<const Operator> torch_scatter_rows() {
  using namespace torch_scatter;
  static constexpr Operator kRows[] = {kScatter, kSegmentCoo, kGatherCoo};
  return kRows;
}

}  // namespace strew::dialects
