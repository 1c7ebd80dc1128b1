#pragma once

#include "module.hpp"
#include "strew/plan.hpp"

namespace strew::python {

/// `strew.Plan`.
struct PlanObject {
  Plan plan;
  /// The index's NumPy dtype.
  nb::object dtype;
  /// As it was given: an integer, or a tuple for the nd form.
  nb::object size;
};

/// Set when the module is imported.
inline PyTypeObject* plan_type = nullptr;

/// Null if `object` is anything else.
inline const PlanObject* as_plan(nb::handle object) {
  const bool is_plan = Py_IS_TYPE(object.ptr(), plan_type) && nb::inst_ready(object);
  return is_plan ? nb::inst_ptr<PlanObject>(object) : nullptr;
}

}  // namespace strew::python
