#include "spec/reduction.hpp"

#include "base/fail.hpp"
#include "spec/op_table.hpp"
#include "strew/request.hpp"

namespace strew {
namespace {

std::string list_ops(int count) {
  std::string list;
  for (int op = 1; op <= count; ++op) {
    list += concat(op == 1 ? "" : op == count ? " or " : ", ", static_cast<Op>(op));
  }
  return list;
}

DType double_precision(DType type) { return wider(wider(type)); }

// The type that holds the running value of a float or complex element.
DType accumulator_type(const Request& request) {
  const DType element = request.x.dtype;
  const Accumulator accumulator = request.options.accumulator;
  const bool is_mean = request.op == Op::mean;
  if (accumulator == Accumulator::element) return element;
  if (accumulator == Accumulator::automatic) {
    // A float32 sum stops growing after 2^24 equal terms. Other systems keep their own bits.
    if (is_mean && request.row->native) return double_precision(element);
    return size_of(element) == 2 ? wider(element) : element;
  }
  const DTypeSet allowed{element, wider(element), is_mean ? double_precision(element) : element};
  const auto named = parse<DType>(name_of(accumulator));
  if (!allowed.contains(named)) {
    fail_type("accumulator ", named, " cannot hold ", element, " elements; use ", element,
              wider(element) == element ? "" : concat(" or ", wider(element)));
  }
  return named;
}

void check_integer_accumulator(Accumulator accumulator, DType element) {
  if (accumulator >= Accumulator::float16 && accumulator <= Accumulator::complex128) {
    fail_type("accumulator ", accumulator, " cannot hold ", element,
              " elements; leave it out, or cast x to that type");
  }
}

void check_is_fold(const Request& request) {
  const Op op = request.op;
  const bool has_segment_ops = request.row->takes_first;
  if (name_of(op).empty()) {
    fail_value("no op was given; use ", list_ops(has_segment_ops ? kOpCount : kScatterOpCount));
  }
  if (static_cast<int>(op) > kScatterOpCount && !has_segment_ops) {
    fail_value("op ", op, " is only for segment_reduce; here use ", list_ops(kScatterOpCount));
  }
  if (is_composed(op)) {
    fail_value("op ", op, " takes no x, and joins only requests on the same data and ids");
  }
}

void check_exact(Op op) {
  if (op == Op::mul || op == Op::div) {
    fail_value("accumulator exact is for add, sub and mean, not for ", op,
               "; use the next wider type");
  }
}

}  // namespace

void check_op_takes(Op op, DType dtype) {
  if (op_dtypes(op).contains(dtype)) return;
  const std::string type = dtype >= DType::bytes1   ? concat("this ", size_of(dtype), "-byte type")
                           : dtype == DType::time64 ? "datetimes and timedeltas"
                                                    : concat(dtype);
  fail_type("op ", op, " is not defined on ", type, "; it takes ", op_dtypes(op));
}

bool skips_nan(Nan nan, DType dtype) {
  if (nan != Nan::skip) return false;
  if (dtype >= DType::bytes1) {
    fail_type("nan=\"skip\" cannot tell a NaN in this ", size_of(dtype),
              "-byte type, which is only copied; leave it out, and drop such updates by index");
  }
  return !kIntegersAndBool.contains(dtype);
}

Reduction validated_reduction(const Request& request) {
  const Options& options = request.options;
  const DType element = request.x.dtype;
  Op op = request.op;
  check_is_fold(request);
  check_op_takes(op, element);
  if (!options.include_self && (op == Op::sub || op == Op::div)) {
    fail_value("include_self=False is not defined for op ", op,
               ", where the old value and the updates play different parts");
  }
  const bool rounds = kInexact.contains(element);
  const bool is_extreme = op == Op::min || op == Op::max;
  if (!rounds && !is_extreme && op != Op::set && op != Op::first) {
    check_integer_accumulator(options.accumulator, element);
  }
  if (element == DType::boolean && (op == Op::add || op == Op::bit_or)) op = Op::max;
  if (element == DType::boolean && (op == Op::mul || op == Op::bit_and)) op = Op::min;

  Reduction reduction{op, element};
  reduction.omits_nan = !(is_extreme && rounds) && skips_nan(options.nan, element);
  if (op == Op::set) return reduction;
  reduction.include_self = options.include_self;
  if (op == Op::first) return reduction;
  if (op == Op::min || op == Op::max) {
    if (element == DType::time64 && request.quirks.replace_stored_nan) {
      fail_type("this operator takes no datetimes or timedeltas; use strew's own scatter");
    }
    // Where NaN updates are ignored, one that came first must give way to the first number.
    const bool skips = options.nan == Nan::skip && kFloats.contains(element);
    reduction.nan = {!skips, request.quirks.replace_stored_nan || (skips && !options.include_self)};
    return reduction;
  }
  reduction.exact = rounds && options.accumulator == Accumulator::exact;
  if (reduction.exact) check_exact(op);
  if (rounds && !reduction.exact) reduction.running = accumulator_type(request);
  reduction.self_count = options.include_self && !request.quirks.mean_omits_self_from_count ? 1 : 0;
  reduction.mean = {request.quirks.mean_narrows_sum, request.quirks.mean_truncates,
                    request.quirks.mean_divides_by_root};
  return reduction;
}

DType wider(DType type) {
  if (type == DType::float16 || type == DType::bfloat16) return DType::float32;
  if (type == DType::float32) return DType::float64;
  return type == DType::complex64 ? DType::complex128 : type;
}

std::int64_t running_size(const Reduction& reduction) {
  if (reduction.op == Op::mean && kIntegers.contains(reduction.element)) return sizeof(Int128);
  if (reduction.exact) return reduction.element == DType::float64 ? 16 : 8;
  return size_of(reduction.running);
}

bool splits_into_parts(const Reduction& reduction) {
  return kComplex.contains(reduction.element) &&
         (reduction.op == Op::add || reduction.op == Op::sub || reduction.op == Op::mean);
}

}  // namespace strew
