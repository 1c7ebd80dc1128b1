#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "strew/operator.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew::segments {

/// The segment functions' rows of the operator table.
std::span<const Operator> rows();

void check_num_segments(std::int64_t num_segments);

/// `segment_shape`, with errors that carry `name`.
Dims result_shape(std::string_view name, const View& data, const View& ids,
                  std::optional<std::int64_t> num_segments, const Options& options);

/// The largest id plus 1, or 0 if none is 0 or more. Errors carry `name`. On a GPU it waits.
std::int64_t count_segments(const View& ids, const Options& options, std::string_view name);

}  // namespace strew::segments
