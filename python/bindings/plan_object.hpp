#pragma once

#include <optional>

#include "module.hpp"
#include "strew/plan.hpp"

namespace strew::python {

/// `strew.Plan`. Inside a framework's graph it is *traced*: it has its size and policies, but only
/// `held` for an index. Both are one type, since JAX tells the nodes of a pytree apart by type.
struct PlanObject {
  /// Nothing if it is traced.
  std::optional<Plan> plan{};
  /// What calls read.
  View index{};
  /// The index's NumPy dtype.
  nb::object dtype{};
  /// As it was given: an integer, or a tuple for the nd form.
  nb::object size;
  nb::object negative;
  nb::object bounds;
  /// Empty unless it is traced. Then its one item is whatever the framework puts for the index.
  nb::tuple held{};
  /// For the targets of a pair, the sources, through which pickle stores the pair once.
  nb::object sources = nb::none();
};

/// Set when the module is imported.
inline PyTypeObject* plan_type = nullptr;

/// Null if `object` is anything else, or is traced.
inline const PlanObject* as_plan(nb::handle object) {
  if (!Py_IS_TYPE(object.ptr(), plan_type) || !nb::inst_ready(object)) return nullptr;
  const auto* planned = nb::inst_ptr<PlanObject>(object);
  return planned->plan ? planned : nullptr;
}

/// Throws `Error` if `object` is traced.
const Plan& plan_of(const PlanObject& object);

}  // namespace strew::python
