#include "dialects/shared_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>

#include "base/layout.hpp"

namespace strew::dialects {
namespace {

// For each stride, largest first, how often it may be taken.
using Terms = std::map<std::int64_t, std::int64_t, std::greater<>>;

// Whether the strides from `term` on, which reach at most `reach`, can sum to `low`..`high`.
// NOLINTNEXTLINE(misc-no-recursion): one level per axis
bool can_sum_to(Terms::const_iterator term, std::int64_t reach, std::int64_t low, std::int64_t high,
                int& budget) {
  if (high < 0 || low > reach) return false;
  if (reach == 0) return true;
  const auto [stride, most] = *term;
  const std::int64_t rest = reach - stride * most;
  for (std::int64_t taken = std::max<std::int64_t>(ceil_div(low - rest, stride), 0);
       taken <= std::min(most, high / stride) && --budget > 0; ++taken) {
    if (can_sum_to(std::next(term), rest, low - taken * stride, high - taken * stride, budget)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool share_memory(const View& a, const View& b) {
  if (a.device != b.device || !may_overlap(a, b)) return false;
  // Strides up from the lowest element of `a` and down from the highest of `b` must close the gap.
  auto gap = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(b.data) -
                                       reinterpret_cast<std::uintptr_t>(a.data));
  Terms terms;
  std::int64_t reach = 0;
  for (const View* view : {&a, &b}) {
    for (int axis = 0; axis < view->rank(); ++axis) {
      const std::int64_t span = (view->shape[axis] - 1) * view->strides[axis];
      if (span == 0) continue;
      terms[std::abs(view->strides[axis])] += view->shape[axis] - 1;
      reach += std::abs(span);
      if ((view == &a) == (span < 0)) gap += std::abs(span);
    }
  }
  int budget = 1 << 16;
  return can_sum_to(terms.begin(), reach, gap - size_of(a.dtype) + 1, gap + size_of(b.dtype) - 1,
                    budget);
}

}  // namespace strew::dialects
