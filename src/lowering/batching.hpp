#pragma once

#include <span>

#include "base/layout.hpp"
#include "spec/problem.hpp"
#include "strew/view.hpp"

// One call for a whole batch of examples, as `vmap` asks for. The request describes the first
// example, so no form or dialect knows of the batch.

namespace strew {

/// The whole tensors, whose first axes run over the examples. An axis of extent 1 is shared: all
/// examples read the same data, or, in the `x` and `out` of a scatter, update it in turn.
struct Mapping {
  /// One extent per mapped axis.
  Dims examples;
  View x;
  View out;
  /// A scatter's updates, or a gather's `out`.
  View values;
  /// The index, or each index array of a key.
  std::span<const View> indices;
  /// The scale of a quantised cache, and any zero point.
  std::span<const View> scaling;
};

/// `whole[example]`, where a leading axis of extent 1 serves every example. An empty batch still
/// has a first example, with the right shape and no elements to read.
template <class Memory>
BasicView<Memory> example_of(BasicView<Memory> whole, const Dims& example) {
  static std::array<std::byte, 16> unused;
  for (const std::int64_t coordinate : example) {
    if (whole.shape[0] == 0) whole.data = unused.data();
    if (whole.shape[0] > 1 && !whole.shape.contains(0)) {
      whole.data = const_cast<std::byte*>(bytes_of(whole)) + coordinate * whole.strides[0];
    }
    whole.shape.erase(0);
    whole.strides.erase(0);
  }
  return whole;
}

namespace lowering {

/// Turns the problem of the first example into that of the whole batch.
void add_mapped_axes(const Mapping& mapping, Problem& problem);

}  // namespace lowering
}  // namespace strew
