#include "ops/segments/result_types.hpp"

#include "base/fail.hpp"
#include "runtime/passes.hpp"
#include "spec/op_table.hpp"
#include "spec/reduction.hpp"

namespace strew::segments {
namespace {

// The significant bits of a real type, without its sign.
std::int64_t digits_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
      return 1;
    case DType::bfloat16:
      return 8;
    case DType::float16:
      return 11;
    case DType::float32:
      return 24;
    case DType::float64:
      return 53;
    default:
      return 8 * size_of(dtype) - (kSigned.contains(dtype) ? 1 : 0);
  }
}

bool holds_every_value(DType from, DType to) {
  const bool loses_range = (kSigned.contains(from) && kUnsigned.contains(to)) ||
                           (from == DType::bfloat16 && to == DType::float16);
  return !loses_range && digits_of(part_type(from)) <= digits_of(part_type(to));
}

}  // namespace

bool keeps_terms(DType data, DType result, Op op) {
  if (gives_int64(op) || !converts(data, result) || holds_every_value(data, result)) return true;
  const bool is_sum = op == Op::add || op == Op::mul;
  if (!kIntegers.contains(data) || !(is_sum || gives_fractions(op))) return false;
  // Wrapping commutes with sums and products, but not with a division.
  return kIntegers.contains(result) ? is_sum : size_of(result) >= size_of(DType::float32);
}

void check_keeps_terms(DType data, DType result, Op op) {
  if (keeps_terms(data, result, op)) return;
  fail_type("the result has dtype ", result, ", in which not all values of ", data,
            " fit; cast data first, or use a wider result");
}

}  // namespace strew::segments
