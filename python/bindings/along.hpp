#pragma once

#include "strew/operator.hpp"
#include "strew/view.hpp"

namespace strew::python {

/// A scatter or gather that pairs elements just as a call of another row does, whatever that row's
/// `adapt` makes of its arguments. Derivatives are built from these.
///
/// It takes every dtype and op. Its updates, or its result, have the shape of the *selection*: what
/// the original's updates were broadcast or cut to, or what it gathered.
struct AlongRow : Operator {
  /// `original_op` and `original_updates` are what the original was given, if it is a scatter.
  AlongRow(const Operator& original, Op original_op, const Dims& original_updates,
           Direction own_direction);

  const Operator* origin;
  Op origin_op;
  Dims origin_updates;
};

}  // namespace strew::python
