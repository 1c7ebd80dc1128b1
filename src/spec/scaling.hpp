#pragma once

#include <optional>
#include <string_view>

#include "strew/view.hpp"

namespace strew {

/// The operands of `spec/quantization.hpp`, for a problem whose target holds codes and whose values
/// are real. Each has the rank of the values, and stride 0 along any axis that it does not follow.
/// One that is a single number may lie in the host's memory, whatever the problem's device.
struct Scaling {
  View scale;
  /// Only in a scatter.
  std::optional<View> zero_point;
  /// What errors call the scale.
  std::string_view name;
};

/// Throws `Error` if the scale is on the host and has an entry that is not positive and finite.
void check_scale(const View& scale, std::string_view name);

}  // namespace strew
