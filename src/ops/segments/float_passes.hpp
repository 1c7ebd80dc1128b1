#pragma once

#include <optional>

#include "strew/options.hpp"
#include "strew/view.hpp"

// Arithmetic on tensors of one shape and any real float types, on one device. Each works in float64
// and rounds once, which for a narrower type is that type's own operation. `out` may be an input,
// but may not overlap one in any other way.

namespace strew::segments {

/// Where there is a `fill`, both give it wherever `b` is -inf.
void subtract(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
              const Options& options);
void divide(const MutableView& out, const View& a, const View& b, std::optional<double> fill,
            const Options& options);

void take_exp(const MutableView& out, const View& a, const Options& options);
void take_sqrt(const MutableView& out, const View& a, const Options& options);
void take_log(const MutableView& out, const View& a, const Options& options);

}  // namespace strew::segments
