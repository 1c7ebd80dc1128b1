#pragma once

#include <optional>
#include <string_view>

#include "strew/export.hpp"
#include "strew/key.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew::dialects::jax {

/// The keyword arguments of `x.at[key]`'s methods.
struct AtOptions {
  /// "promise_in_bounds" (the default), "clip", "drop" or "fill".
  std::string_view mode = {};
  bool wrap_negative_indices = true;
  /// For `get`. JAX's default: NaN, the lowest signed or highest unsigned value, or true.
  std::optional<Scalar> fill_value = std::nullopt;
};

/// `x.at[key].set(updates)` and its kin. Negative indices count from the end, updates out of range
/// are dropped, and 16-bit floats are rounded at every update.
STREW_API void at_update(const MutableView& out, const View& x, Key key, const View& updates, Op op,
                         const AtOptions& options = {});

/// `x.at[key].get()`, which clamps by default.
STREW_API void at_get(const MutableView& out, const View& x, Key key,
                      const AtOptions& options = {});

}  // namespace strew::dialects::jax
