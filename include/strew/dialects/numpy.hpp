#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/detail/export.hpp"
#include "strew/key.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// NumPy's rules. Negative indices count from the end, and a bad one is refused before anything is
// written. NumPy casts values to the dtype of the array; here they must have it already. Of
// `execution`, an option that could change a result is refused.

namespace strew::dialects::numpy {

/// `ufunc.at(a, key, b)`, in place. `ufunc` is "add", "subtract", "multiply", "divide", "minimum",
/// "maximum", "fmin" or "fmax"; 16-bit floats are rounded at every update.
STREW_API void ufunc_at(std::string_view ufunc, const MutableView& a, Key key, const View& b,
                        const Options& execution = {});

/// Sets elements in place. `indices` and `arr` broadcast together on the other axes. Without an
/// axis, `indices` is 1-D and counts through `arr` in row-major order.
STREW_API void put_along_axis(const MutableView& arr, const View& indices, const View& values,
                              std::optional<int> axis, const Options& execution = {});

/// Reads what `put_along_axis` writes.
STREW_API void take_along_axis(const MutableView& out, const View& arr, const View& indices,
                               std::optional<int> axis = -1, const Options& execution = {});

/// Sets the elements that `ind` counts to in row-major order, repeating `v` as often as needed.
/// `mode` is "raise", "wrap" (modulo) or "clip" (which sends every negative index to 0).
STREW_API void put(const MutableView& a, const View& ind, const View& v,
                   std::string_view mode = "raise", const Options& execution = {});

/// The length of `bincount`'s result: the largest entry of `x` plus 1, and at least `minlength`.
STREW_API std::int64_t bincount_length(const View& x, std::int64_t minlength = 0,
                                       const Options& execution = {});

/// Counts the entries of the 1-D `x` into int64 bins, or sums their float64 `weights`.
STREW_API void bincount(const MutableView& out, const View& x,
                        const std::optional<View>& weights = std::nullopt,
                        const Options& execution = {});

}  // namespace strew::dialects::numpy
