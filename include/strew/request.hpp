#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "strew/key.hpp"
#include "strew/operator.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"
#include "strew/window_dims.hpp"

namespace strew {

struct Mapping;

/// One call of any operator, as its caller states it in C++, C, Python or a compiled graph. Fields
/// that the operator does not use are ignored.
struct Request {
  /// The operator, as `find_operator` returns it.
  const Operator* row = nullptr;

  /// A scatter's `out` has the shape of `x`, and may be `x` itself.
  MutableView out = {};
  View x = {};
  View indices = {};
  View updates = {};
  Op op = Op::unset;

  /// Slices, elements, cache and paged forms, and strew's own segment functions.
  int axis = 0;
  /// nd form: the leading axes that `x` and `indices` share.
  int batch_dims = 0;
  /// Windows form. A gather gives `GatherDims::mirrored()`.
  ScatterDims dims = {};
  /// A gather's window: one extent per axis of `x` (windows form), or the length (cache form).
  Dims slice_sizes = {};
  /// Key form, in place of `indices`.
  Key key = {};
  /// For "gather_scatter": step i takes `updates[source_index[i]] * weights[i]`. "gather_dot" takes
  /// `a` and its index as `updates` and `source_index`, and `b` and its as `weights` and `indices`.
  View source_index = {};
  std::optional<View> weights = std::nullopt;
  /// A dialect's own attribute, such as JAX's `mode`.
  std::string_view mode = {};

  /// For an operator that reduces segments: leave `x` unset, and start from what an empty segment
  /// gives.
  bool omits_x = false;
  /// The number of segments. By default `out` or a plan gives it, or else the largest id plus 1.
  std::optional<std::int64_t> size = std::nullopt;
  /// A second result, where the operator has one: the int64 position of each extreme.
  std::optional<MutableView> positions = std::nullopt;

  Options options = {};

  /// For the caches: what makes `x` a quantised one. See `cache.hpp`.
  std::optional<View> cache_scale = std::nullopt;
  /// For "ascend.quant_scatter": what is added to `updates / cache_scale` before it is rounded.
  std::optional<View> zero_point = std::nullopt;

  // Internal, from here on.

  /// torch_scatter's `out` for an operator that reads `x`: what the result holds beforehand.
  std::optional<View> initial = std::nullopt;
  /// A scalar in place of `updates`, for a caller who has no memory for it on the device.
  std::optional<Scalar> value = std::nullopt;
  /// A factor for every update, of the dtype of `x`: PyTorch's `alpha`.
  std::optional<Scalar> scale = std::nullopt;
  /// torch_scatter's `eps`, JAX's `bucket_size` and NumPy's `minlength`.
  double eps = 0;
  std::int64_t bucket_size = 0;
  std::int64_t min_size = 0;
  /// For the derivatives of those two operators: the tensors of a `Gate`, in its order. `mode` is
  /// then "reversed" if its factors lie at the end that `indices` names.
  std::span<const View> gate = {};
  /// Starts as `Operator::quirks`; `canonicalize` may change it.
  Quirks quirks = {};
  /// The caller discards `out` if the call is refused, so indices need no check ahead of writing.
  bool out_is_disposable = false;
  /// Set under `vmap`, where the tensors above are the first example of this batch.
  const Mapping* mapping = nullptr;
};

}  // namespace strew
