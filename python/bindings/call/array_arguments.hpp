#pragma once

#include "../module.hpp"

namespace strew::python {

/// The fields of `strew._dispatch.arguments.Arguments`, in their order. Where several caches are
/// updated, `x`, `updates` and `out` are equally long tuples, and `cache_scale` may be one.
struct Arguments {
  nb::handle x, indices, updates, out, fill_value, source_index, weights, cache_scale, zero_point;
  nb::handle dtype, like, widen, with_positions;
};

}  // namespace strew::python
