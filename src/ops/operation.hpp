#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "strew/request.hpp"

// A call as a framework records it: the attributes are fixed, and the tensors come with each run.

namespace strew::ops {

/// A request without its tensors. `strew._operation.Operation` is the same in Python.
struct Operation {
  /// One element, whose dtype will be that of the result.
  using Element = std::array<std::byte, 16>;

  /// Lacks its tensors, its key and its scalars.
  Request request;
  /// Lacks its indices.
  std::vector<KeyPart> key;
  std::optional<Element> fill;
  std::optional<Element> scale;
  /// The forward operator of a `BackwardOp`, if this is one, and the op that it was given.
  const Operator* forward = nullptr;
  Op forward_op = Op::unset;
  /// The leading axes of every tensor that run over the examples of a batch.
  int mapped = 0;
};

struct Tensors {
  /// An operator that gathers its updates reads only the shape and the dtype. For a gather with a
  /// scale it only gives the dtype of the result.
  View x;
  /// The index, or each index array of a key, and then any source index. The `BackwardOp` of a
  /// scatter adds an empty tensor for the shape of the forward updates: [5, 64, 0] for [5, 64].
  InlineVector<View, kMaxRank + 1> indices;
  /// A scatter's updates, any weights and any gate; or `Request::initial`. With a scale: the
  /// updates or the cache that is read, the scale, and any zero point.
  InlineVector<View, kMaxRank> values;
};

/// The shape of the results, and what the derivatives need to know of a scatter's reduction.
struct Inferred {
  Dims shape;
  Op op = Op::unset;
  bool include_self = true;
  bool skips_nan = false;
  /// What the old value adds to the count of a mean, and whether the divisor is that count's root.
  std::int64_t self_count = 0;
  bool divides_by_root = false;
  /// The type of the running values.
  DType running = DType::float32;
};

/// Reads no data, and throws what a run would, except for a bad index value.
Inferred infer(const Operation& operation, const Tensors& tensors);

/// The shape of the results alone.
Dims result_shape(const Operation& operation, const Tensors& tensors);

/// Hands `execute` the request of the whole batch, or one for each example if the operator has
/// `expand`. If this throws, `outs` may be partly written. `outs[0]` may be `x`.
void run(const Operation& operation, const Tensors& tensors, std::span<const MutableView> outs,
         FunctionRef<void(Request&)> execute);

}  // namespace strew::ops
