#include "lowering/planned.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/layout.hpp"
#include "spec/planned_index.hpp"

namespace strew::lowering {
namespace {

template <class Policy>
void adopt(Policy& policy, Policy planned, std::string_view name) {
  if (planned == Policy::unset) return;
  if (policy != Policy::unset && policy != planned) {
    fail_value("the plan was made with ", name, "=\"", planned, "\", but this call has \"", policy,
               "\"; make a plan with that");
  }
  policy = planned;
}

// Whether `component` is number `c` of the plan's tuples, under the rule that the plan checked.
bool is_as_planned(const Component& component, int c, const PlannedIndex& plan) {
  const AxisRule& rule = component.rule;
  const std::int64_t size = size_of(plan.indices.dtype);
  const auto steps_over_tuples = [&](std::int64_t stride) {
    return stride % (size * plan.size.size()) == 0;
  };
  return component.index.plan == &plan && rule.window == 1 && rule.dtype == plan.indices.dtype &&
         (plan.checked_under == Negative::unset || rule.negative == plan.checked_under) &&
         rule.bounds == plan.bounds && !rule.refuses_negative &&
         component.index.data == bytes_of(plan.indices) + c * size &&
         std::ranges::all_of(component.index.strides, steps_over_tuples);
}

}  // namespace

void adopt_policies(const View& index, Options& options) {
  if (index.plan == nullptr) return;
  adopt(options.negative, index.plan->negative, "negative");
  adopt(options.bounds, index.plan->bounds, "bounds");
}

void adopt_policies(Request& request) {
  adopt_policies(request.indices, request.options);
  for (const KeyPart& part : request.key) adopt_policies(part.index, request.options);
}

void bind_plan(Problem& problem) {
  const auto& components = problem.components;
  for (int c = 0; c < components.size();) {
    const PlannedIndex* plan = components[c].index.plan;
    if (plan == nullptr) {
      ++c;
      continue;
    }
    // A key may use one plan on several axes; any other form's components are one tuple.
    const int depth = problem.error_context.position.contains(kNoAxis) ? components.size() : 1;
    Dims extents;
    bool as_planned = depth == components.size() && !problem.flat_bounds;
    for (int i = 0; i < depth; ++i, ++c) {
      extents.push_back(problem.index_rule(c).extent);
      as_planned = as_planned && is_as_planned(components[c], i, *plan);
    }
    if (extents != plan->size) {
      fail_value("the plan was made for size ", plan->size, ", but the indexed axes of ",
                 problem.error_context.target, " have extents ", extents);
    }
    if (as_planned) problem.plan = plan;
  }
}

}  // namespace strew::lowering
