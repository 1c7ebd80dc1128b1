#pragma once

#include <string>

namespace strew {

/// Writes a number as "%.*g" does, but alike in every float mode, locale and system.
std::string float_text(double value, int digits = 6);

}  // namespace strew
