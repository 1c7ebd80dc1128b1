#pragma once

#include <cstdlib>
#include <string>

namespace strew::testing {

/// STREW_TEST_SCALE, which multiplies the work of the longest tests: above 1 for a longer search,
/// below 1 for a build that runs slowly.
inline double test_scale() {
  const char* scale = std::getenv("STREW_TEST_SCALE");
  return scale == nullptr ? 1 : std::stod(scale);
}

}  // namespace strew::testing
