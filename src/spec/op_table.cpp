#include "spec/op_table.hpp"

#include "base/spelling.hpp"

namespace strew {

template <>
constexpr auto kSpelling<Op> = [] {
  std::array<std::string_view, kOpCount + 1> names{"op"};
  for (int op = 1; op <= kOpCount; ++op) names[op] = op_name(static_cast<Op>(op));
  return names;
}();

STREW_NAMED(Op);

}  // namespace strew
