#pragma once

#include "array_arguments.hpp"
#include "attributes.hpp"
#include "base/function_ref.hpp"
#include "strew/request.hpp"

// A call whose arrays have all become buffers: reading them, making its results, and running it.

namespace strew::python {

/// Makes a new result, of positions or of values, and returns its buffer.
using Allocate = FunctionRef<nb::object(const Dims& shape, bool holds_positions)>;

/// The buffers that hold the results. The second is null unless positions were asked for.
struct Results {
  nb::object out;
  nb::object positions;
};

bool gives_positions(const Request& request);

/// Whether the call writes several caches, which come as tuples.
bool has_parts(const Operator& op_def, const Arguments& given);
Arguments part_of(Arguments given, Py_ssize_t i);

void read_tensors(const Arguments& buffers, Request& request);

/// Returns whether the number of segments, if there is one, is only a guess, which it makes only
/// for a call that `may_repeat`.
bool set_size(Request& request, nb::handle size, bool may_repeat);
/// `size` may also be the whole shape of the result.
Dims new_shape(const Request& request, nb::handle size, bool needs_shape);

/// After a wrong guess at the number of segments, it allocates the results again.
Results run(Request& request, const Attributes& attributes, const Arguments& buffers,
            nb::handle like, Allocate allocate);

}  // namespace strew::python
