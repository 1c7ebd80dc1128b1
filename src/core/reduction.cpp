#include "core/reduction.hpp"

#include "core/fail.hpp"
#include "strew/request.hpp"

namespace strew {
namespace {

DTypeSet types_with(Op op) {
  constexpr DTypeSet kBool{DType::boolean};
  switch (op) {
    case Op::set:
      return kAllTypes;
    case Op::add:
    case Op::mul:
      return kNumbers | kBool;
    case Op::div:
      return kFloats | kComplex;
    case Op::min:
    case Op::max:
      return kIntegers | kFloats | kBool;
    default:
      return kNumbers;
  }
}

bool is_wide(Accumulator accumulator, DType element) {
  if (accumulator == Accumulator::automatic) return size_of(element) == 2;
  if (accumulator == Accumulator::element) return false;
  const auto named = parse<DType>(name_of(accumulator));
  if (named == element) return false;
  if (named == wider(element)) return true;
  if (wider(element) == element) {
    fail_type("accumulator ", named, " cannot hold ", element, " elements; use ", element);
  }
  fail_type("accumulator ", named, " cannot hold ", element, " elements; use ", element, " or ",
            wider(element));
}

void check_exact(Op op, Device device) {
  if (op == Op::mul || op == Op::div) {
    fail_value("accumulator exact is for add, sub and mean, not for ", op,
               "; use the next wider type");
  }
  if (device.kind != Device::Kind::cpu) {
    fail_value("the tensors are on ", device, ", but accumulator exact runs only on the CPU; ",
               "move them there, or use another accumulator");
  }
}

}  // namespace

Reduction settle_reduction(const Request& request) {
  const Options& options = request.options;
  const DType element = request.x.dtype;
  Op op = request.op;
  if (name_of(op).empty())
    fail_value("no op was given; use set, add, sub, mul, div, min, max or mean");
  if (!types_with(op).contains(element)) {
    const std::string type = element >= DType::bytes1
                                 ? concat("this ", size_of(element), "-byte type")
                                 : concat(element);
    fail_type("op ", op, " is not defined on ", type, "; it takes ", types_with(op));
  }
  if (!options.include_self && (op == Op::sub || op == Op::div)) {
    fail_value("include_self=False is not defined for op ", op,
               ", where the old value and the updates play different parts");
  }
  if (element == DType::boolean && op == Op::add) op = Op::max;
  if (element == DType::boolean && op == Op::mul) op = Op::min;

  Reduction reduction;
  reduction.op = op;
  reduction.element = element;
  if (op == Op::set) return reduction;
  reduction.include_self = options.include_self;
  if (op == Op::min || op == Op::max) {
    // Where NaN updates are ignored, one that came first must give way to the first number.
    const bool skips = options.nan == Nan::skip && kFloats.contains(element);
    reduction.keeps_old_if_nan = skips && !options.include_self;
    reduction.nan = {!skips, request.quirks.replace_stored_nan || reduction.keeps_old_if_nan};
    return reduction;
  }
  const bool rounds = (kFloats | kComplex).contains(element);
  reduction.exact = rounds && options.accumulator == Accumulator::exact;
  if (reduction.exact) check_exact(op, request.x.device);
  reduction.wide = rounds && !reduction.exact && is_wide(options.accumulator, element);
  reduction.self_count = options.include_self && !request.quirks.mean_omits_self_from_count ? 1 : 0;
  reduction.mean = {request.quirks.mean_narrows_sum, request.quirks.mean_truncates};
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
  return size_of(reduction.wide ? wider(reduction.element) : reduction.element);
}

bool splits_into_parts(const Reduction& reduction) {
  return kComplex.contains(reduction.element) &&
         (reduction.op == Op::add || reduction.op == Op::sub || reduction.op == Op::mean);
}

}  // namespace strew
