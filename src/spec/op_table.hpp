#pragma once

#include <string_view>

#include "spec/arithmetic.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

namespace strew {

inline constexpr DTypeSet kNoTypes{};
inline constexpr DTypeSet kNumbersAndBool = kNumbers | DTypeSet{DType::boolean};
inline constexpr DTypeSet kIntegersAndBool = kIntegers | DTypeSet{DType::boolean};
inline constexpr DTypeSet kOrdered = kNumbersAndBool - kComplex;
inline constexpr DTypeSet kInexact = kFloats | kComplex;

/// An op's functor is compiled for just the dtypes that the op takes.
template <const DTypeSet& Types, class Functor>
struct OpEntry {
  static constexpr const DTypeSet& kTypes = Types;
  std::string_view name;
};

/// The table of ops: returns `visit(entry)`. Names, type checks and the kernels of every back end
/// follow from it. The switch has no default, so an op without a line does not compile.
template <class Visit>
constexpr auto with_op(Op op, Visit visit) {
  // clang-format off
  switch (op) {
    case Op::set:  return visit(OpEntry<kAllTypes, Set>{"set"});
    case Op::add:  return visit(OpEntry<kNumbersAndBool, Add>{"add"});
    case Op::sub:  return visit(OpEntry<kNumbers, Sub>{"sub"});
    case Op::mul:  return visit(OpEntry<kNumbersAndBool, Mul>{"mul"});
    case Op::div:  return visit(OpEntry<kInexact, Div>{"div"});
    case Op::min:  return visit(OpEntry<kOrdered, Min>{"min"});
    case Op::max:  return visit(OpEntry<kOrdered, Max>{"max"});
    case Op::mean: return visit(OpEntry<kNumbers, Mean>{"mean"});
    case Op::bit_and: return visit(OpEntry<kIntegersAndBool, And>{"and"});
    case Op::bit_or:  return visit(OpEntry<kIntegersAndBool, Or>{"or"});
    case Op::bit_xor: return visit(OpEntry<kIntegersAndBool, Xor>{"xor"});
    case Op::unset: break;
  }
  // clang-format on
  return visit(OpEntry<kNoTypes, Set>{});
}

constexpr std::string_view op_name(Op op) {
  return with_op(op, [](auto entry) { return entry.name; });
}

constexpr DTypeSet op_dtypes(Op op) {
  return with_op(op, []<class Entry>(Entry) { return Entry::kTypes; });
}

/// The ops are numbered from 1 to this.
inline constexpr int kOpCount = [] {
  int count = 0;
  while (!op_name(static_cast<Op>(count + 1)).empty()) ++count;
  return count;
}();

}  // namespace strew
