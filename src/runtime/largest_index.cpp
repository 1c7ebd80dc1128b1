#include "runtime/largest_index.hpp"

#include "backends/accelerator.hpp"
#include "backends/registry.hpp"
#include "base/execution_options.hpp"
#include "base/layout.hpp"
#include "base/scalars.hpp"
#include "strew/call.hpp"

namespace strew {

Int128 largest_index(const View& ids, const Options& options, std::string_view name) {
  if (const Accelerator* accelerator = accelerator_for({ids}, options)) {
    const auto largest = accelerator->largest_id(ids, options.stream);
    return largest ? Int128{*largest} : -1;
  }
  View distinct = without_repeats(ids);
  for (int axis = distinct.rank() - 1; axis >= 0; --axis) {
    if (distinct.shape[axis] == 1) distinct = select(distinct, axis, 0);
  }
  Dims tuples = distinct.shape;
  tuples.push_back(0);
  Scalar largest = lowest_of(ids.dtype);
  const MutableView out(largest.bytes.data(), ids.dtype, {});
  const Operator row{.name = name, .form = Form::nd, .op = Op::max};
  Call({.row = &row,
        .out = out,
        .x = out,
        .indices = View(nullptr, DType::int64, tuples),
        .updates = distinct,
        .options = execution_options(options)})
      .run();
  return read_index(out.data, ids.dtype).value;
}

}  // namespace strew
