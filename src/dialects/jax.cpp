#include "strew/dialects/jax.hpp"

#include <limits>

#include "core/fail.hpp"
#include "core/formats.hpp"
#include "dialects/rows.hpp"
#include "strew/call.hpp"

namespace strew::dialects {
namespace jax {
namespace {

// The default mode leaves the row's own rule in place.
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
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const auto of = [dtype](auto element) {
    Scalar scalar(std::uint8_t{0});
    scalar.dtype = dtype;
    write_at(scalar.bytes.data(), element);
    return scalar;
  };
  if (kUnsigned.contains(dtype)) return of(~std::uint64_t{0});
  if (kSigned.contains(dtype)) return of(std::uint64_t{1} << (8 * size_of(dtype) - 1));
  switch (dtype) {
    case DType::boolean:
      return of(true);
    case DType::float16:
      return of(convert<Half>(kNan));
    case DType::bfloat16:
      return of(convert<BFloat16>(kNan));
    case DType::float32:
    case DType::complex64:
      return of(kNan);
    case DType::float64:
    case DType::complex128:
      return of(double{kNan});
    case DType::float8_e4m3fn:
      return of(std::uint8_t{0x7F});
    case DType::float8_e5m2:
      return of(std::uint8_t{0x7E});
    default:
      fail_type("JAX has no default fill_value for ", dtype, "; pass one");
  }
}

void adapt_update(Request& request) {
  apply_mode(request);
  const Op op = request.op;
  if (op == Op::mean || op == Op::div) fail_value("JAX has no scatter with op ", op);
  if (request.x.dtype == DType::boolean && op != Op::set && op != Op::min && op != Op::max) {
    fail_type("op ", op, " does not take bool; use max for OR and min for AND");
  }
  // JAX returns an empty array as it is, in every mode.
  if (request.x.shape.contains(0)) request.options.bounds = Bounds::drop;
}

void adapt_get(Request& request) {
  apply_mode(request);
  Options& options = request.options;
  if (options.bounds == Bounds::drop && !options.fill_value) {
    options.fill_value = default_fill(request.x.dtype);
  }
}

constexpr Operator kAt{.name = "jax.at",
                       .form = Form::key,
                       .bounds = Bounds::drop,
                       .accumulator = Accumulator::element,
                       .adapt = adapt_update};

constexpr Operator kAtGet{.name = "jax.at.get",
                          .direction = Direction::gather,
                          .form = Form::key,
                          .bounds = Bounds::clamp,
                          .advice = "there is nothing to read",
                          .adapt = adapt_get};

Options native_options(const AtOptions& options) {
  return {.negative = options.wrap_negative_indices ? Negative::from_end : Negative::out_of_range,
          .fill_value = options.fill_value};
}

}  // namespace

void at_update(const MutableView& out, const View& x, Key key, const View& updates, Op op,
               const AtOptions& options) {
  Call({.row = &kAt,
        .out = out,
        .x = x,
        .updates = updates,
        .op = op,
        .key = key,
        .mode = options.mode,
        .options = native_options(options)})
      .run();
}

void at_get(const MutableView& out, const View& x, Key key, const AtOptions& options) {
  Call({.row = &kAtGet,
        .out = out,
        .x = x,
        .key = key,
        .mode = options.mode,
        .options = native_options(options)})
      .run();
}

}  // namespace jax

std::span<const Operator> jax_rows() {
  static constexpr Operator kRows[] = {jax::kAt, jax::kAtGet};
  return kRows;
}

}  // namespace strew::dialects
