#pragma once

#include <span>

#include "spec/problem.hpp"
#include "strew/view.hpp"

// One call for a whole batch of examples, as `vmap` asks for. The request describes the first
// example, so no form or dialect knows of the batch.

namespace strew {

/// The whole tensors, whose first axes run over the examples. One of extent 1 is shared by them:
/// they all read it, or, in the `x` and `out` of a scatter, all update it in turn.
struct Mapping {
  /// One extent per mapped axis.
  Dims examples;
  View x;
  View out;
  /// A scatter's updates, or a gather's `out`.
  View values;
  /// The index, or each of a key's.
  std::span<const View> indices;
};

namespace lowering {

/// Turns the problem of the first example into that of all.
void add_mapped_axes(const Mapping& mapping, Problem& problem);

}  // namespace lowering
}  // namespace strew
