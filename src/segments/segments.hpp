#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew::segments {

void check_num_segments(std::int64_t num_segments);

/// `segment_shape`, with errors that carry `name`.
Dims result_shape(std::string_view name, const View& data, const View& ids,
                  std::optional<std::int64_t> num_segments, const Options& options);

}  // namespace strew::segments
