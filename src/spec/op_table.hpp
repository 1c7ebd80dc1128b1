#pragma once

#include <string_view>
#include <type_traits>

#include "spec/arithmetic.hpp"
#include "strew/dtype.hpp"
#include "strew/options.hpp"

namespace strew {

inline constexpr DTypeSet kNoTypes{};
inline constexpr DTypeSet kNumbersAndBool = kNumbers | DTypeSet{DType::boolean};
inline constexpr DTypeSet kIntegersAndBool = kIntegers | DTypeSet{DType::boolean};
inline constexpr DTypeSet kOrdered = (kNumbersAndBool - kComplex) | DTypeSet{DType::time64};
inline constexpr DTypeSet kInexact = kFloats | kComplex;

/// An op's functor is compiled for just the dtypes that the op takes.
template <const DTypeSet& Types, class Functor>
struct OpEntry {
  static constexpr const DTypeSet& kTypes = Types;
  static constexpr bool kIsComposed = std::is_same_v<Functor, Composed>;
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
    case Op::first:     return visit(OpEntry<kAllTypes, First>{"first"});
    case Op::count:     return visit(OpEntry<kAllTypes, Composed>{"count"});
    case Op::var:       return visit(OpEntry<kFloats, Composed>{"var"});
    case Op::std:       return visit(OpEntry<kFloats, Composed>{"std"});
    case Op::logsumexp: return visit(OpEntry<kFloats, Composed>{"logsumexp"});
    case Op::argmin:    return visit(OpEntry<kOrdered, Composed>{"argmin"});
    case Op::argmax:    return visit(OpEntry<kOrdered, Composed>{"argmax"});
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

/// Whether the op is a `Statistic` that no single scatter gives.
constexpr bool is_composed(Op op) {
  return with_op(op, []<class Entry>(Entry) { return Entry::kIsComposed; });
}

/// Whether its result is int64, whatever the data.
constexpr bool gives_int64(Op op) {
  return op == Op::count || op == Op::argmin || op == Op::argmax;
}

/// Whether its result on integers need not be one.
constexpr bool gives_fractions(Op op) {
  return op == Op::mean || (is_composed(op) && !op_dtypes(op).contains(DType::int64));
}

/// Every scatter takes the ops from 1 to this. The rest are for segments alone.
inline constexpr int kScatterOpCount = static_cast<int>(Op::first) - 1;

/// The ops are numbered from 1 to this.
inline constexpr int kOpCount = [] {
  int count = 0;
  while (!op_name(static_cast<Op>(count + 1)).empty()) ++count;
  return count;
}();

}  // namespace strew
