#pragma once

#include <string_view>

#include "../module.hpp"
#include "base/function_ref.hpp"
#include "ops/operation.hpp"

// The way from an index in XLA's memory back to a live plan.
//
// A compiled program holds only the index, and may outlive its plan or run in another process. So a
// plan is *offered* here, and stands in for an index only if their values are sure to be the same:
//
// - by address, for an argument that XLA reads where it lies;
// - and otherwise by comparing every value.

namespace strew::python::xla {

/// Hands `run` the tensors with live plans for their indices. Returns false, with nothing written,
/// if there are none, or if the call is not one that they were made for.
///
/// `keys` has an entry for each index, separated by ';'. That of a plan is its size and policies.
/// `strew.frameworks.jax._plans` writes them.
bool run_with_plans(std::string_view keys, const ops::Tensors& tensors,
                    FunctionRef<void(const ops::Tensors&)> run);

void bind_plans(nb::module_& module);

}  // namespace strew::python::xla
