#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "description.hpp"
#include "strew/call.hpp"
#include "strew/routine.hpp"

// Checks and runs the one operation that each framework registers. Nothing here needs Python.

namespace strew::python {

/// The arrays of an operation, as `strew._operation` lists them.
struct Tensors {
  View x;
  std::vector<View> indices;
  std::vector<View> values;
};

/// The shape of the result, and what the derivatives need to know of a scatter's reduction.
struct Outline {
  Dims shape;
  Op op = Op::unset;
  bool include_self = true;
  bool skips_nan = false;
  std::int64_t self_count = 0;
};

/// Reads no data, and throws what a run would, but for an index's value.
Outline outline_of(const Description& description, const Tensors& tensors);

/// Whether the result holds int64 positions, and not elements of `x`.
bool finds_positions(std::string_view name);

/// Whether `run_operation` hands all of the work to `execute`.
bool is_one_call(const Description& description);

/// The first phase of an operation that is not one call. `description` must outlive the result. It
/// reads the ids if the number of segments is needed and not given.
Routine prepare_function(const Description& description, const MutableView& out,
                         const Tensors& tensors);

/// `out` is the caller's to discard if this throws. It may be `x`.
void run_operation(const Description& description, const MutableView& out, const Tensors& tensors,
                   FunctionRef<void(Call&)> execute);

}  // namespace strew::python
