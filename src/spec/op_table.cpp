#include "spec/op_table.hpp"

#include "base/spelling.hpp"

namespace strew {

template <>
constexpr auto kSpelling<Op> = [] {
  std::array<std::string_view, kOpCount + 1> names{"op"};
  for (int op = 1; op <= kOpCount; ++op) names[op] = op_name(static_cast<Op>(op));
  return names;
}();

template <>
constexpr auto kSynonyms<Op> = std::to_array<std::pair<std::string_view, Op>>(
    {{"sum", Op::sum}, {"prod", Op::prod}, {"last", Op::last}});

STREW_NAMED(Op);

}  // namespace strew
