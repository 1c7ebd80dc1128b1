#include "runtime/passes.hpp"

#include <limits>

#include "base/execution_options.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "spec/op_table.hpp"

namespace strew {
namespace {

constexpr Operator kElementwise{.name = "elementwise",
                                .form = Form::nd,
                                .accumulator = Accumulator::element,
                                .is_auxiliary = true};

// Bool, integers, floats and complex numbers count from 0.
int kind_of(DType dtype) {
  return kIntegers.contains(dtype)  ? 1
         : kFloats.contains(dtype)  ? 2
         : kComplex.contains(dtype) ? 3
                                    : 0;
}

void map(Program& program, const MutableView& out, const View& a, const View& b, Formula formula,
         std::optional<double> fill = std::nullopt) {
  FloatFunction function{formula};
  if (fill) function = {formula, -std::numeric_limits<double>::infinity(), *fill};
  program.add(Pass{out, a, b, [=](const auto& backend, const Pass& pass, const Options& options) {
                     backend.map(pass.out, pass.a, pass.b, function, options);
                   }});
}

Equal equal_for(DType dtype, Equality equality) {
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - 8 * size_of(dtype));
  const bool numeric = equality == Equality::numeric;
  if (dtype == DType::float8_e4m3fn) return {0x7F, 0x7E, numeric};
  if (dtype == DType::float8_e5m2) return {0x7F, 0x7C, numeric};
  if (!kFloats.contains(dtype)) return {ones, ones, numeric};
  return {ones >> 1U, read_as<std::uint64_t>(highest_of(dtype).bytes.data()) + 1, numeric};
}

}  // namespace

Request elementwise(const MutableView& out, const View& x, const View& updates, Op op,
                    const Options& options) {
  return {.row = &kElementwise,
          .out = out,
          .x = x,
          .indices = View(nullptr, DType::int64, {0}, {0}, x.device),
          .updates = updates,
          .op = op,
          .options = execution_options(options)};
}

void upload(Program& program, const MutableView& out, const Scalar& value) {
  program.add(Pass{out, {}, {}, [=](const auto& backend, const Pass& pass, const Options& options) {
                     backend.upload(pass.out, value, options.stream);
                   }});
}

void cast(Program& program, const MutableView& out, const View& a) {
  program.add(Pass{out, a, {}, [](const auto& backend, const Pass& pass, const Options& options) {
                     backend.cast(pass.out, pass.a, options);
                   }});
}

bool converts(DType from, DType to) {
  return kNumbersAndBool.contains(from) && kNumbersAndBool.contains(to) &&
         kind_of(from) <= kind_of(to);
}

void check_conversion(DType from, DType to) {
  if (from == DType::time64 || to == DType::time64)
    fail_type("a time is not converted, to another unit or to or from numbers; cast data first");
  if (!converts(from, to)) {
    fail_type("data has dtype ", from, ", which is not converted to a result of ", to,
              "; cast data first");
  }
}

View converted(Program& program, const View& data, DType dtype) {
  if (data.dtype == dtype) return data;
  check_conversion(data.dtype, dtype);
  const View distinct = without_repeats(data);
  const MutableView copy = program.temporary(dtype, distinct.shape);
  cast(program, copy, distinct);
  return broadcast_to(copy, data.shape, "data");
}

void subtract(Program& program, const MutableView& out, const View& a, const View& b,
              std::optional<double> fill) {
  map(program, out, a, b, Formula::subtract, fill);
}

void divide(Program& program, const MutableView& out, const View& a, const View& b,
            std::optional<double> fill) {
  map(program, out, a, b, Formula::divide, fill);
}

void compute(Program& program, const MutableView& out, Formula formula, const View& a,
             const std::optional<View>& b) {
  map(program, out, a, b.value_or(a), formula);
}

void mark_equal(Program& program, const MutableView& out, const View& a, const View& b,
                Equality equality, const Dims& weights, std::int64_t none) {
  const Equal equal = equal_for(a.dtype, equality);
  program.add(Pass{out, a, b, [=](const auto& backend, const Pass& pass, const Options& options) {
                     backend.mark_equal(pass.out, pass.a, pass.b, equal, weights, none, options);
                   }});
}

void fill_where_equal(Program& program, const MutableView& out, const View& a, const View& b,
                      const Scalar& value, Equality equality) {
  const Equal equal = equal_for(a.dtype, equality);
  program.add(Pass{out, a, b, [=](const auto& backend, const Pass& pass, const Options& options) {
                     backend.fill_where_equal(pass.out, pass.a, pass.b, equal, value, options);
                   }});
}

View segment_of_each(Program& program, const View& offsets, std::int64_t extent) {
  check_on(program.device(), offsets, "indptr");
  Dims shape = offsets.shape;
  shape.back() = extent;
  const MutableView ids = program.temporary(DType::int64, shape);
  program.add(
      Pass{ids, offsets, {}, [](const auto& backend, const Pass& pass, const Options& options) {
             backend.expand_pointers(pass.out, pass.a, "indptr", options);
           }});
  return ids;
}

}  // namespace strew
