#include "strew/dialects/jax.hpp"

#include <algorithm>
#include <limits>

#include "backends/registry.hpp"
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
namespace jax {
namespace {

// The default mode leaves the operator's own rule in place.
void apply_mode(Request& request) {
  const std::string_view mode = request.mode;
  if (mode == "clip") {
    request.options.bounds = Bounds::clamp;
  } else if (mode == "drop" || mode == "fill") {
    request.options.bounds = Bounds::drop;
  } else if (!mode.empty() && mode != "promise_in_bounds") {
    fail_value("unknown mode \"", mode, R"("; use "promise_in_bounds", "clip", "drop" or "fill")");
  }
}

Scalar default_fill(DType dtype) {
  if (kSigned.contains(dtype)) return lowest_of(dtype);
  if (kUnsigned.contains(dtype) || dtype == DType::boolean) return highest_of(dtype);
  if (!kOpaque.contains(dtype)) return scalar_of(dtype, std::numeric_limits<double>::quiet_NaN());
  if (dtype != DType::float8_e4m3fn && dtype != DType::float8_e5m2) {
    fail_type("JAX has no default fill_value for ", dtype, "; pass one");
  }
  const std::uint8_t nan = dtype == DType::float8_e4m3fn ? 0x7F : 0x7E;
  return {dtype, &nan};
}

void apply_gather_mode(Request& request) {
  apply_mode(request);
  Options& options = request.options;
  if (options.bounds == Bounds::drop && !options.fill_value) {
    options.fill_value = default_fill(request.x.dtype);
  }
}

void check_op(const Request& request) {
  const Op op = request.op;
  if (op == Op::div || op >= Op::mean) fail_value("JAX has no scatter with op ", op);
  if (request.x.dtype == DType::boolean && op != Op::set && op != Op::min && op != Op::max) {
    fail_type("op ", op, " does not take bool; use max for OR and min for AND");
  }
}

// JAX checks a key that holds no array against empty axes, and nothing else.
Selection checked_selection(const Request& request) {
  const auto is_array = [](const KeyPart& part) {
    return part.kind == KeyPart::Kind::index && part.index.rank() > 0;
  };
  const Selection selection = selection_of(request);
  if (selection.indexes_empty_axis && std::ranges::none_of(request.key, is_array)) {
    fail_index("x has shape ", request.x.shape, ", and the key has an integer for an empty axis");
  }
  return selection;
}

void canonicalize_update(Request& request) {
  apply_mode(request);
  const Selection selection = checked_selection(request);
  if (request.x.shape.contains(0)) request.options.bounds = Bounds::drop;
  if (selection.shape.contains(0)) {
    // JAX returns `x` before it looks at the updates.
    request.op = Op::set;
    request.updates.shape = selection.shape;
    request.updates.strides = Dims::filled(selection.shape.size(), 0);
    return;
  }
  check_op(request);
  require_updates_rank_within(request, selection.shape);
}

void canonicalize_get(Request& request) {
  apply_gather_mode(request);
  if (!request.x.shape.contains(0)) return;
  if (!checked_selection(request).shape.contains(0)) {
    fail_index("x has shape ", request.x.shape, ", so there is nothing to read");
  }
  request.options.bounds = Bounds::drop;
}

void put_index_vectors_last(Request& request) {
  if (request.indices.rank() == 0) {
    fail_value("indices is 0-d, but needs a last axis that holds the index vectors");
  }
  request.dims.index_vector_dim = request.indices.rank() - 1;
}

void canonicalize_lax_scatter(Request& request) {
  apply_mode(request);
  check_op(request);
  put_index_vectors_last(request);
  tolerate_empty_operand(request);
}

// With no index vectors nothing is read, and JAX lets the slices be larger than the operand.
void fit_operand_to_slices(Request& request) {
  static constexpr std::byte kUnread{};
  View& x = request.x;
  if (request.slice_sizes.size() != x.rank()) return;
  x.data = &kUnread;
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::int64_t& size = request.slice_sizes[axis];
    x.strides[axis] = 0;
    if (!request.dims.input_batching_dims.contains(axis)) {
      x.shape[axis] = std::max(x.shape[axis], size);
    } else if (size == 1) {
      size = 0;
    }
  }
}

void canonicalize_lax_gather(Request& request) {
  apply_gather_mode(request);
  put_index_vectors_last(request);
  require_unit_collapsed_sizes(request);
  const Dims& indices = request.indices.shape;
  if (Dims(indices.begin(), indices.end() - 1).contains(0)) fit_operand_to_slices(request);
  tolerate_empty_operand(request);
}

constexpr Operator kAt{.name = "jax.at",
                       .form = Form::key,
                       .bounds = Bounds::drop,
                       .accumulator = Accumulator::element,
                       .canonicalize = canonicalize_update};

constexpr Operator kAtGet{.name = "jax.at.get",
                          .direction = Direction::gather,
                          .form = Form::key,
                          .bounds = Bounds::clamp,
                          .canonicalize = canonicalize_get};

constexpr Operator kLaxScatter{.name = "jax.lax.scatter",
                               .form = Form::windows,
                               .negative = Negative::out_of_range,
                               .bounds = Bounds::drop,
                               .accumulator = Accumulator::element,
                               .canonicalize = canonicalize_lax_scatter};

constexpr Operator kLaxGather{.name = "jax.lax.gather",
                              .direction = Direction::gather,
                              .form = Form::windows,
                              .negative = Negative::out_of_range,
                              .bounds = Bounds::clamp,
                              .canonicalize = canonicalize_lax_gather};

// Whether `ids`, all negative, include -1: the only one that lands on an axis of extent 1.
bool holds_minus_one(View ids, const Options& execution) {
  std::vector<std::byte> copy;
  ids = backend_for({ids}, execution).download(ids, copy, execution.stream);
  ids.plan = nullptr;
  static constexpr Operator kMark{.name = "jax.segment", .op = Op::set, .bounds = Bounds::drop};
  const bool yes = true;
  bool found = false;
  const MutableView mark(&found, {1});
  run_on(kMark, mark, mark, ids, {.updates = View(&yes, {})});
  return found;
}

std::int64_t largest_id_plus_one(const Request& request) {
  const View& ids = ids_of(request);
  if (ids.shape.contains(0)) {
    fail_value("segment_ids is empty, so it has no largest id; give num_segments");
  }
  const std::int64_t count = segments::count_ids(request);
  if (count == 0 && !holds_minus_one(ids, request.options)) {
    fail_value("the largest id plus 1 is below zero; give num_segments");
  }
  return count;
}

SegmentAxes first_axis(const Request& request) { return {0, std::min(request.updates.rank(), 1)}; }

Scalar identity(Request& request) {
  const Op op = request.op;
  if (op != Op::add && op != Op::mul && op != Op::min && op != Op::max) {
    fail_value("JAX has no segment reduction with op ", op);
  }
  return identity_of(op, request.x.dtype);
}

constexpr Operator kSegment{.name = "jax.segment",
                            .form = Form::key,
                            .negative = Negative::out_of_range,
                            .bounds = Bounds::drop,
                            .accumulator = Accumulator::element,
                            .canonicalize = canonicalize_update,
                            .segment_axes = first_axis,
                            .count = largest_id_plus_one,
                            .start = identity};

// Rows `first` to `first + buckets * size` of `view`, as [buckets, size, ...].
View in_buckets(View view, std::int64_t first, std::int64_t buckets, std::int64_t size) {
  if (!view.shape.contains(0)) view.data = bytes_of(view) + first * view.strides[0];
  view.shape[0] = size;
  view.shape.insert(0, buckets);
  view.strides.insert(0, size * view.strides[0]);
  return view;
}

// Each bucket of rows is reduced into a table of its own, and then the tables in order.
void reduce_in_buckets(const Request& request, Program& program) {
  const View& ids = ids_of(request);
  const std::int64_t bucket_size = request.bucket_size;
  if (bucket_size < 1) fail_value("bucket_size is ", bucket_size, ", but must be positive");
  if (ids.rank() != 1) fail_value("bucket_size needs 1-D segment_ids, not shape ", ids.shape);
  Request whole = request;
  whole.row = &kSegment;
  Program::of({&whole, 1}, Program::Purpose::check);

  const std::int64_t rows = ids.shape[0];
  if (rows == 0 && (whole.op == Op::min || whole.op == Op::max)) {
    fail_value("segment_ids is empty, so there is no bucket to take the ", whole.op, " of");
  }
  if (rows == 0 || whole.out.shape.contains(0)) return program.add(whole);

  Dims shape = whole.out.shape;
  shape[0] = rows;
  const View data = broadcast_to(whole.updates, shape, "data");
  shape = whole.out.shape;
  shape.insert(0, ceil_div(rows, bucket_size));
  const MutableView partials = program.temporary(data.dtype, shape);

  static constexpr Operator kBuckets{.name = kSegment.name,
                                     .form = Form::nd,
                                     .negative = Negative::out_of_range,
                                     .bounds = Bounds::drop,
                                     .accumulator = Accumulator::element,
                                     .canonicalize = apply_mode};
  const View start = program.constant(identity(whole));
  const auto reduce = [&](std::int64_t first, std::int64_t buckets, std::int64_t size) {
    if (buckets == 0 || size == 0) return;
    MutableView part = partials;
    part.data = static_cast<std::byte*>(part.data) + first * part.strides[0];
    part.shape[0] = buckets;
    program.add({.row = &kBuckets,
                 .out = part,
                 .x = broadcast_to(start, part.shape, "x"),
                 .indices = expand_dims(in_buckets(ids, first * bucket_size, buckets, size), 2),
                 .updates = in_buckets(data, first * bucket_size, buckets, size),
                 .op = whole.op,
                 .batch_dims = 1,
                 .mode = whole.mode,
                 .options = whole.options});
  };
  reduce(0, rows / bucket_size, bucket_size);
  reduce(rows / bucket_size, 1, rows % bucket_size);

  // Unlike JAX's scatters, its reductions keep 16-bit floats in float32.
  static constexpr Operator kTotal{.name = kSegment.name, .form = Form::nd};
  program.add({.row = &kTotal,
               .out = whole.out,
               .x = whole.x,
               .indices = View(nullptr, DType::int64, {shape[0], 0}, {0, 0}, data.device),
               .updates = partials,
               .op = whole.op,
               .options = whole.options});
}

constexpr Operator kSegmentInBuckets = [] {
  Operator op_def = kSegment;
  op_def.name = "jax.segment/buckets";
  op_def.expand = reduce_in_buckets;
  return op_def;
}();

// Divides each element once, by the product of its updates.
void divide_by_product(Request request) {
  const MutableView out = request.out;
  const View x = request.x;
  check_view(x, "x");
  Program program(kAt.name, x.device, request.options);
  request.out = program.temporary(x.dtype, x.shape);
  request.x = program.constant(scalar_of(x.dtype, 1), x.shape);
  request.op = Op::mul;
  program.add(request);
  program.add(elementwise(out, x, request.out, Op::div, request.options));
  program.run();
}

Options native_options(const AtOptions& options, const Options& execution) {
  Options native = execution_only(execution);
  native.negative = options.wrap_negative_indices ? Negative::from_end : Negative::out_of_range;
  native.fill_value = options.fill_value;
  return native;
}

}  // namespace

void at_update(const MutableView& out, const View& x, Key key, const View& updates, Op op,
               const AtOptions& options, const Options& execution) {
  const Request request{.row = &kAt,
                        .out = out,
                        .x = x,
                        .updates = updates,
                        .op = op,
                        .key = key,
                        .mode = options.mode,
                        .options = native_options(options, execution)};
  op == Op::div ? named(kAt.name, [&] { divide_by_product(request); }) : Call(request).run();
}

void at_get(const MutableView& out, const View& x, Key key, const AtOptions& options,
            const Options& execution) {
  run_on(kAtGet, out, x, /*indices=*/{},
         {.key = key, .mode = options.mode, .options = native_options(options, execution)});
}

void lax_scatter(const MutableView& out, const View& operand, const View& scatter_indices,
                 const View& updates, Op op, const ScatterDims& dimension_numbers,
                 std::string_view mode, const Options& execution) {
  run_on(kLaxScatter, out, operand, scatter_indices, updates,
         {.op = op, .dims = dimension_numbers, .mode = mode, .options = execution_only(execution)});
}

void lax_gather(const MutableView& out, const View& operand, const View& start_indices,
                const GatherDims& dimension_numbers, const Dims& slice_sizes, std::string_view mode,
                const std::optional<Scalar>& fill_value, const Options& execution) {
  Options options = execution_only(execution);
  options.fill_value = fill_value;
  run_on(kLaxGather, out, operand, start_indices,
         {.dims = dimension_numbers.mirrored(),
          .slice_sizes = slice_sizes,
          .mode = mode,
          .options = options});
}

Dims segment_shape(const View& data, const View& segment_ids,
                   std::optional<std::int64_t> num_segments, const Options& execution) {
  const KeyPart key[] = {KeyPart::take(segment_ids)};
  return result_shape({.row = &kSegment,
                       .updates = data,
                       .key = key,
                       .omits_x = true,
                       .size = num_segments,
                       .options = execution_only(execution)});
}

void segment(const MutableView& out, const View& data, const View& segment_ids, Op op,
             std::optional<std::int64_t> bucket_size, std::string_view mode,
             const Options& execution) {
  const KeyPart key[] = {KeyPart::take(segment_ids)};
  run_once({.row = bucket_size ? &kSegmentInBuckets : &kSegment,
            .out = out,
            .updates = data,
            .op = op,
            .key = key,
            .mode = mode,
            .omits_x = true,
            .options = named(kSegment.name, [&] { return execution_only(execution); }),
            .bucket_size = bucket_size.value_or(0)});
}

}  // namespace jax

std::span<const Operator> jax_operators() {
  static constexpr Operator kOperators[] = {jax::kAt,        jax::kAtGet,   jax::kLaxScatter,
                                            jax::kLaxGather, jax::kSegment, jax::kSegmentInBuckets};
  return kOperators;
}

}  // namespace strew::dialects
