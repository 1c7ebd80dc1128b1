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

/// Null if `object` is anything else.
const PlanObject* as_plan(nb::handle object);

}  // namespace strew::python
