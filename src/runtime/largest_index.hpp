#pragma once

#include <string_view>

#include "base/portable.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// The largest of some integers, or any negative number if none is 0 or more. `ids` must not be
/// empty. Errors carry `name`. On a GPU it waits.
Int128 largest_index(const View& ids, const Options& options, std::string_view name);

}  // namespace strew
