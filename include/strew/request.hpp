#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/key.hpp"
#include "strew/operator.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

namespace strew {

struct Mapping;

/// One scatter or gather, as its caller states it. Fields that the form does not use are ignored.
struct Request {
  /// What `find_operator` returns.
  const Operator* row = nullptr;

  /// A scatter's `out` has the shape of `x`, and may be `x` itself.
  MutableView out = {};
  View x = {};
  View indices = {};
  View updates = {};
  Op op = Op::unset;

  /// Slices, elements and cache forms.
  int axis = 0;
  /// nd form: the leading axes that `x` and `indices` share.
  int batch_dims = 0;
  /// Windows form. A gather gives `GatherDims::mirrored()`.
  ScatterDims dims = {};
  /// A gather's window: one extent per axis of `x` (windows form), or the length (cache form).
  Dims slice_sizes = {};
  /// Key form, in place of `indices`.
  Key key = {};
  /// For "gather_scatter": step i takes `updates[source_index[i]] * weights[i]`.
  View source_index = {};
  std::optional<View> weights = std::nullopt;
  /// A dialect's own attribute, such as JAX's `mode`.
  std::string_view mode = {};

  Options options = {};

  // Internal, from here on.

  /// Starts as the row's; `adapt` may change it.
  Quirks quirks = {};
  /// The caller discards `out` if the call is refused, so indices need no check ahead of writing.
  bool out_is_disposable = false;
  /// Set when the tensors are the first of a batch of examples.
  const Mapping* mapping = nullptr;
};

}  // namespace strew
