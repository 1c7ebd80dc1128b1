#pragma once

#include <vector>

#include "array_arguments.hpp"
#include "attributes.hpp"

// A `segment_reduce` with a tuple of ops, as one call for each.

namespace strew::python {

struct SeveralOps {
  /// They lack their tensors.
  std::vector<Request> requests;
  std::vector<Arguments> arguments;
  /// Keeps what `arguments` refers to.
  std::vector<nb::tuple> held;
};

bool takes_several_ops(const Attributes& attributes);

inline bool has_several_ops(const Attributes& attributes, const Arguments& given) {
  PyObject* op = attributes.op.ptr();
  return (PyTuple_Check(op) || PyList_Check(op)) && given.x.is_none() &&
         takes_several_ops(attributes);
}

/// `out`, `dtype` and `fill_value` may hold one entry for each op. A single `dtype` or `fill_value`
/// serves all ops but those that give counts or positions.
SeveralOps split_by_op(const Attributes& attributes, const Arguments& given);

}  // namespace strew::python
