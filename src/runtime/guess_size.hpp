#pragma once

#include <cstdint>
#include <optional>

#include "strew/request.hpp"

namespace strew {

/// The number of segments, where a sample of the ids makes it very likely. It is never too large.
/// If it is too small, the call throws an index error, and must be repeated with the true number.
std::optional<std::int64_t> guess_size(const Request& request, const View& data);

}  // namespace strew
