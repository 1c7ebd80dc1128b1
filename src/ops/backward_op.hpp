#pragma once

#include "strew/operator.hpp"
#include "strew/view.hpp"

namespace strew::ops {

/// A scatter or gather that addresses the same elements as a call of the `forward` operator, under
/// all of that operator's index rules. Derivatives are built from these: the gradient of
/// `torch.index_add` in its source is a gather with the rules of `torch.index_add`.
///
/// It takes every dtype and op. Its updates, or its result, have the shape of the *selection*: what
/// the forward call's updates were broadcast or cut to, or what that call gathered.
struct BackwardOp : Operator {
  /// `op_given` and `updates_given` are those of the forward call, if it is a scatter.
  BackwardOp(const Operator& forward_operator, Op op_given, const Dims& updates_given,
             Direction own_direction);

  const Operator* forward;
  Op forward_op;
  Dims forward_updates;
};

}  // namespace strew::ops
