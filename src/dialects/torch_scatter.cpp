#include "strew/dialects/torch_scatter.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "dialects/common_rules.hpp"
#include "dialects/operators.hpp"
#include "ops/segments/groups.hpp"
#include "ops/segments/ids.hpp"
#include "runtime/shapes.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace torch_scatter {
namespace {

using segments::GroupOperators;
using segments::Groups;
using Size = SegmentAxes::Size;

constexpr DTypeSet kReal = kIntegers | kFloats;
constexpr DTypeSet kIndexTypes{DType::int32, DType::int64};

// Layout: how an index is broadcast to `src`.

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

// The segments of each family of functions.

SegmentAxes along(const Request& request, int dim) {
  return {dim, dim + 1, data_of(request).shape.contains(0) ? Size::zero : Size::counted};
}

SegmentAxes along_dim(const Request& request) {
  check_operands(data_of(request), request.indices, "index");
  return along(request, normalize_axis(request.axis, data_of(request).rank(), "src"));
}

SegmentAxes along_index(const Request& request) {
  const View& src = data_of(request);
  const int dim = last_axis(src, request.indices, "index");
  // The index is broadcast to the leading axes alone, so an empty later one leaves it its entries.
  return {dim, dim + 1,
          leading_shape(src, dim, src.shape[dim]).contains(0) ? Size::zero : Size::counted};
}

int pointer_axis(const Request& request) {
  if (request.indices.plan != nullptr) {
    fail_type("indptr is a plan, but must be an array of pointers");
  }
  return last_axis(data_of(request), request.indices, "indptr");
}

SegmentAxes between_pointers(const Request& request) {
  const int dim = pointer_axis(request);
  return {dim, dim + 1, Size::offsets};
}

SegmentAxes up_to_last_pointer(const Request& request) {
  return along(request, pointer_axis(request));
}

std::int64_t last_pointer(const Request& request) {
  return std::max<std::int64_t>(segments::count_ids(request) - 1, 0);
}

// `indptr` with its leading axes broadcast to those of `src`.
View stretched_pointers(const Request& request) {
  const int dim = pointer_axis(request);
  const View& indptr = request.indices;
  return broadcast_to(indptr, leading_shape(data_of(request), dim, indptr.shape[dim]), "indptr");
}

std::int64_t count_between(const View& pointers) {
  return std::max<std::int64_t>(pointers.shape.back() - 1, 0);
}

std::int64_t extent_of_src(const Request& request) {
  return data_of(request).shape[stretched_pointers(request).rank() - 1];
}

std::int64_t extent_of_result(const Request& request) {
  const View pointers = stretched_pointers(request);
  const int dim = pointers.rank() - 1;
  const std::int64_t entries = request.x.shape[dim];
  if (entries != 0 && entries != count_between(pointers)) {
    fail_value("src has ", entries, " entries on axis ", dim, ", but indptr marks ",
               count_between(pointers), " segments");
  }
  return table_shape(request)[dim];
}

// Single scatters and gathers. A scatter's `x` is the original's `out`, or what it starts from.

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

void canonicalize_scatter(Request& request) {
  const View& src = request.updates;
  const Op op = request.op = op_named(request.mode.empty() ? "sum" : request.mode, true);
  request.axis = normalize_axis(request.axis, src.rank(), "src");
  request.indices = lay_along(request.indices, request.axis, src.shape);
  // Sums are PyTorch's `scatter_add_`, and the rest is the package's own loop.
  if (op != Op::add) check_real(op, src.dtype);
  if (op != Op::add && op != Op::mean) check_other_axes(request.x, src, request.axis);
  if (op == Op::mul) request.options.accumulator = Accumulator::element;
}

void canonicalize_segment(Request& request) {
  request.op = op_named(request.mode.empty() ? "sum" : request.mode, false);
  request.axis = last_axis(request.updates, request.indices, "index");
  request.indices = stretch(request.indices, request.updates.shape);
  check_other_axes(request.x, request.updates, request.axis);
}

void canonicalize_gather(Request& request) {
  View& index = request.indices;
  const int dim = request.axis = last_axis(request.x, index, "index");
  if (index.shape != leading_shape(request.x, dim, index.shape[dim])) {
    fail_value("index has shape ", index.shape, ", but all its axes but the last must be those of ",
               "src, whose shape is ", request.x.shape);
  }
  index = stretch(index, with_extent(request.x.shape, dim, index.shape[dim]));
}

void canonicalize_gather_csr(Request& request) {
  View& ids = request.indices;
  ids = broadcast_to(ids, leading_shape(request.x, ids.rank() - 1, ids.shape.back()), "indptr");
  canonicalize_gather(request);
}

// The original gives zeros for an empty `src`, whatever the reduction.
Scalar start_of(Request& request) {
  if (request.mode == "min" || request.mode == "max") {
    fail_value("x is omitted, which for ", request.mode, " takes the variant \"/arg\"");
  }
  const bool ones = request.mode == "mul" && !request.updates.shape.contains(0);
  return scalar_of(request.x.dtype, ones ? 1 : 0);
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
    .data_name = "src",
    .size_name = "dim_size",
    .canonicalize = canonicalize_scatter,
    .segment_axes = along_dim,
    .count = segments::count_ids,
    .start = start_of};

constexpr Operator kSegmentCoo = [] {
  Operator op_def = kScatter;
  op_def.name = "torch_scatter.segment_coo";
  op_def.quirks.mean_truncates = true;
  op_def.element_types = kReal;
  op_def.canonicalize = canonicalize_segment;
  op_def.segment_axes = along_index;
  return op_def;
}();

// An element in no segment has the id -1.
constexpr Operator kSegmentCsr = [] {
  Operator op_def = kSegmentCoo;
  op_def.name = "torch_scatter.segment_csr";
  op_def.negative = Negative::drop;
  op_def.segment_axes = between_pointers;
  op_def.offsets_extent = extent_of_src;
  return op_def;
}();

constexpr Operator kGatherCoo{.name = "torch_scatter.gather_coo",
                              .direction = Direction::gather,
                              .form = Form::elements,
                              .negative = Negative::out_of_range,
                              .element_types = kReal,
                              .index_types = kIndexTypes,
                              .advice = "correct the index",
                              .target_name = "src",
                              .data_name = "src",
                              .canonicalize = canonicalize_gather};

// Operators of several stages, which read `src` as `x` and a given `out` as `initial`.

constexpr Operator on_ids(Operator op_def) {
  op_def.negative = Negative::drop;
  op_def.offsets_extent = nullptr;
  return op_def;
}

constexpr Operator kSegmentCsrOnIds = on_ids(kSegmentCsr);
constexpr GroupOperators kByIndex(kScatter);
constexpr GroupOperators kByPointers(kSegmentCsr);

Scalar worst_finite(Op op, DType dtype) {
  check_real(op, dtype);
  return op == Op::max ? lowest_of(dtype) : highest_of(dtype);
}

// Writes `start` with `src` reduced into it by `fold`, whose `reduce` is "min" or "max".
void fold_extremes(const MutableView& extremes, const Operator& fold, const Request& request,
                   const View& ids, const View& start, std::string_view reduce, Program& program) {
  program.add({.row = &fold,
               .out = extremes,
               .x = start,
               .indices = ids,
               .updates = request.x,
               .axis = request.axis,
               .mode = reduce,
               .options = request.options,
               .out_is_disposable = true});
}

// Each segment's start (`offset` 0) or end (`offset` 1), broadcast to a result of `shape`.
View pointer_of_each(View pointers, int offset, const Dims& shape) {
  pointers.shape.back() = count_between(pointers);
  if (!pointers.shape.contains(0)) {
    pointers.data = bytes_of(pointers) + offset * pointers.strides.back();
  }
  return stretch(pointers, shape);
}

template <const Operator& Fold>
void find_extremes(const Request& request, Program& program) {
  constexpr bool kHasPointers = &Fold == &kSegmentCsr;
  const View& src = request.x;
  const Op op = op_named(request.mode, &Fold == &kScatter);
  if (op != Op::min && op != Op::max) fail_value("only min and max give an arg");
  const int dim = Fold.segment_axes(request).first;
  const Dims shape = infer_shape(request);
  check_result(request.out, src.dtype, shape, src.device, "out");
  if (request.positions) {
    check_result(*request.positions, DType::int64, shape, src.device, "arg");
    if (may_overlap(*request.positions, request.out)) fail_value("arg and out overlap");
  }

  // With CSR pointers the original starts from float32's limit, which acts as a 16-bit infinity.
  const bool narrow = kHasPointers && kFloats.contains(src.dtype) && size_of(src.dtype) == 2;
  const Scalar worst = narrow ? identity_of(op, src.dtype) : worst_finite(op, src.dtype);
  const View start = request.initial ? *request.initial : program.constant(worst, shape);
  // A back end may find positions between one line of pointers. Several need each element's
  // segment.
  const bool keeps_pointers = kHasPointers && request.indices.rank() == 1;
  const bool expands = kHasPointers && request.positions && !keeps_pointers;
  const View ids =
      expands ? segment_of_each(program, request.indices, extent_of_src(request)) : request.indices;
  // A result goes through a temporary, unless a refused call may spoil it and no stage reads it.
  const bool is_direct = request.out_is_disposable && !request.initial &&
                         !may_overlap(request.out, src) &&
                         !may_overlap(request.out, request.indices);
  InlineVector<Request, 2> copies;
  const auto place_for = [&](const MutableView& result) {
    if (is_direct) return result;
    MutableView temporary = program.temporary(result.dtype, shape);
    copies.push_back(copy_request(result, temporary, request.options));
    return temporary;
  };
  const MutableView extremes = place_for(request.out);
  std::optional<MutableView> positions;
  if (request.positions) positions = place_for(*request.positions);

  const auto groups = [&] {
    const View each = keeps_pointers ? nowhere(DType::int64, {src.shape[0]}, src.device) : ids;
    return Groups{program,
                  kHasPointers ? kByPointers : kByIndex,
                  lay_along(each, dim, src.shape),
                  dim,
                  request.options,
                  keeps_pointers ? std::optional(ids) : std::nullopt};
  };
  const bool may_fuse = !request.initial && (!kHasPointers || keeps_pointers) &&
                        ids.device == src.device && !src.shape.contains(0);
  if (!may_fuse || !groups().fuse_extremes(extremes, positions, src, worst, op)) {
    fold_extremes(extremes, expands ? kSegmentCsrOnIds : Fold, request, ids, start, request.mode,
                  program);
    if (positions) groups().find_improvement(*positions, src, extremes, start, op);
  }
  if (!request.initial) {
    const View& indptr = request.indices;
    fill_where_equal(program, extremes, kHasPointers ? pointer_of_each(indptr, 0, shape) : extremes,
                     kHasPointers ? pointer_of_each(indptr, 1, shape) : start,
                     scalar_of(src.dtype, 0));
  }
  if (!is_direct) program.add({copies.begin(), copies.end()});
}

template <bool Log>
void normalize(const Request& request, Program& program) {
  const View& src = request.x;
  const int dim = along_dim(request).first;
  if (!kFloats.contains(src.dtype)) {
    fail_type("src has dtype ", src.dtype, ", but must be one of ", kFloats);
  }
  check_result(request.out, src.dtype, src.shape, src.device, "out");
  if (can_skip({0, 1, request.indices.dtype, request.options.negative, request.options.bounds})) {
    fail_value(
        "the original has no value for an element whose index is skipped; leave negative and "
        "bounds unset, or use segment_softmax");
  }
  const View start = program.constant(lowest_of(src.dtype), table_shape(request));
  const MutableView maxima = program.temporary(src.dtype, start.shape);
  fold_extremes(maxima, kScatter, request, request.indices, start, "max", program);
  fill_where_equal(program, maxima, maxima, start, scalar_of(src.dtype, 0));
  segments::softmax(
      request.out, src, maxima,
      {program, kByIndex, lay_along(request.indices, dim, src.shape), dim, request.options},
      {.log = Log,
       .compute_dtype = src.dtype,
       .sum_dtype = src.dtype,
       .accumulator = Accumulator::automatic,
       .epsilon = request.eps});
}

constexpr Operator kGatherCsrOnIds = [] {
  Operator op_def = on_ids(kGatherCoo);
  op_def.name = "torch_scatter.gather_csr";
  op_def.canonicalize = canonicalize_gather_csr;
  return op_def;
}();

void gather_by_pointers(const Request& request, Program& program) {
  const View& src = request.x;
  const int dim = pointer_axis(request);
  const Dims shape = infer_shape(request);
  check_result(request.out, src.dtype, shape, src.device, "out");
  check_other_axes(request.out, src, dim);
  Request gather = request;
  gather.size = shape[dim];
  const std::int64_t extent = extent_of_result(gather);
  if (src.shape.contains(0) && request.initial) {
    return program.add(copy_request(request.out, *request.initial, request.options));
  }
  if (src.shape.contains(0) && shape.contains(0)) return;

  gather.row = &kGatherCsrOnIds;
  const View ids = gather.indices = segment_of_each(program, request.indices, extent);
  if (!request.initial) return program.add(gather);

  // Gathers into a temporary, then restores the old values of the elements in no segment.
  gather.out = program.temporary(src.dtype, shape);
  program.add(gather);
  const MutableView kept = program.temporary(DType::int64, ids.shape);
  mark_equal(program, kept, ids, program.constant(Scalar(std::int64_t{-1}), ids.shape),
             Equality::numeric, with_extent(Dims::filled(dim + 1, 0), dim, 1), -1);
  const Groups groups{program, kByPointers, stretch(kept, shape), dim, request.options};
  groups.reduce(request.out, gather.out, *request.initial, Op::set);
}

constexpr Operator kGatherCsr = [] {
  Operator op_def = kGatherCsrOnIds;
  op_def.size_name = "out";
  op_def.takes_initial = true;
  op_def.segment_axes = up_to_last_pointer;
  op_def.count = last_pointer;
  op_def.offsets_extent = extent_of_result;
  op_def.expand = gather_by_pointers;
  return op_def;
}();

// An operator that `expand` builds, with the segments of `fold`. It reads `src` as `x`.
constexpr Operator in_passes(Operator fold, std::string_view name,
                             void (*expand)(const Request&, Program&), Outputs outputs) {
  fold.name = name;
  fold.direction = Direction::gather;
  fold.outputs = outputs;
  fold.keeps_shape = outputs == Outputs::values;
  fold.takes_initial = outputs == Outputs::both;
  fold.start = nullptr;
  fold.expand = expand;
  return fold;
}

constexpr Operator kScatterArg =
    in_passes(kScatter, "torch_scatter.scatter/arg", find_extremes<kScatter>, Outputs::both);
constexpr Operator kSegmentCooArg = in_passes(kSegmentCoo, "torch_scatter.segment_coo/arg",
                                              find_extremes<kSegmentCoo>, Outputs::both);
constexpr Operator kSegmentCsrArg = in_passes(kSegmentCsr, "torch_scatter.segment_csr/arg",
                                              find_extremes<kSegmentCsr>, Outputs::both);
constexpr Operator kSoftmax =
    in_passes(kScatter, "torch_scatter.scatter_softmax", normalize<false>, Outputs::values);
constexpr Operator kLogSoftmax =
    in_passes(kScatter, "torch_scatter.scatter_log_softmax", normalize<true>, Outputs::values);

// The functions, as requests.

Request reading(const Operator& op_def, const MutableView& out, const View& src, const View& index,
                int dim, std::optional<std::int64_t> dim_size, const Options& options) {
  return {.row = &op_def,
          .out = out,
          .x = src,
          .indices = index,
          .axis = dim,
          .size = dim_size,
          .options = named(op_def.name, [&] { return execution_only(options); })};
}

void reduce_with(const Operator& fold, const Operator& with_arg, const Output& out, const View& src,
                 const View& index, int dim, std::string_view reduce, const Options& options) {
  Request request = reading(with_arg, out.values, src, index, dim, {}, options);
  request.mode = reduce;
  request.positions = out.arg;
  named(fold.name, [&] {
    op_named(reduce, &fold == &kScatter);
    check_view(out.values, "out");
    if (out.values.dtype != src.dtype) {
      fail_type("out has dtype ", out.values.dtype, ", but src has ", src.dtype,
                "; cast one to the other");
    }
  });
  if (out.arg || reduce == "min" || reduce == "max") {
    if (out.given) request.initial = out.values;
  } else {
    request.row = &fold;
    request.updates = src;
    request.x = out.values;
    request.omits_x = !out.given;
  }
  run_once(request);
}

}  // namespace

Dims scatter_shape(const View& src, const View& index, int dim,
                   std::optional<std::int64_t> dim_size, const Options& options) {
  return result_shape(reading(kScatterArg, {}, src, index, dim, dim_size, options));
}

void scatter(const Output& out, const View& src, const View& index, int dim,
             std::string_view reduce, const Options& options) {
  reduce_with(kScatter, kScatterArg, out, src, index, dim, reduce, options);
}

void scatter_softmax(const MutableView& out, const View& src, const View& index, int dim,
                     std::optional<std::int64_t> dim_size, const Options& options) {
  run_once(reading(kSoftmax, out, src, index, dim, dim_size, options));
}

void scatter_log_softmax(const MutableView& out, const View& src, const View& index, int dim,
                         double eps, std::optional<std::int64_t> dim_size, const Options& options) {
  Request request = reading(kLogSoftmax, out, src, index, dim, dim_size, options);
  request.eps = eps;
  run_once(request);
}

Dims segment_coo_shape(const View& src, const View& index, std::optional<std::int64_t> dim_size,
                       const Options& options) {
  return result_shape(reading(kSegmentCooArg, {}, src, index, 0, dim_size, options));
}

void segment_coo(const Output& out, const View& src, const View& index, std::string_view reduce,
                 const Options& options) {
  reduce_with(kSegmentCoo, kSegmentCooArg, out, src, index, 0, reduce, options);
}

Dims segment_csr_shape(const View& src, const View& indptr) {
  return result_shape(reading(kSegmentCsrArg, {}, src, indptr, 0, {}, {}));
}

void segment_csr(const Output& out, const View& src, const View& indptr, std::string_view reduce,
                 const Options& options) {
  // The original overwrites a given `out`, unless there is nothing to reduce.
  reduce_with(kSegmentCsr, kSegmentCsrArg,
              {out.values, out.given && src.shape.contains(0), out.arg}, src, indptr, 0, reduce,
              options);
}

Dims gather_coo_shape(const View& src, const View& index) {
  return result_shape({.row = &kGatherCoo, .x = src, .indices = index});
}

void gather_coo(const MutableView& out, const View& src, const View& index,
                const Options& options) {
  run_once(reading(kGatherCoo, out, src, index, 0, {}, options));
}

Dims gather_csr_shape(const View& src, const View& indptr, const Options& options) {
  return result_shape(reading(kGatherCsr, {}, src, indptr, 0, {}, options));
}

void gather_csr(const Output& out, const View& src, const View& indptr, const Options& options) {
  if (out.arg) fail_value(kGatherCsr.name, ": only min and max give an arg");
  Request request = reading(kGatherCsr, out.values, src, indptr, 0, {}, options);
  if (out.given) request.initial = out.values;
  run_once(request);
}

}  // namespace torch_scatter

std::span<const Operator> torch_scatter_operators() {
  using namespace torch_scatter;
  static constexpr Operator kOperators[] = {
      kScatter,       kSegmentCoo, kSegmentCsr, kScatterArg, kSegmentCooArg,
      kSegmentCsrArg, kSoftmax,    kLogSoftmax, kGatherCoo,  kGatherCsr};
  return kOperators;
}

}  // namespace strew::dialects
