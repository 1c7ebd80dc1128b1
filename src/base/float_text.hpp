#pragma once

#include <string>

namespace strew {

/// Writes a number as "%.*g" does, but the same in every float mode and locale, and on every system.
std::string float_text(double value, int digits = 6);

}  // namespace strew
