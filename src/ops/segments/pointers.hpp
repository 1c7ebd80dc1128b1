#pragma once

#include <cstdint>
#include <string_view>

#include "strew/options.hpp"
#include "strew/view.hpp"

// Segments given by where they start, as in a CSR matrix. The tensors hold signed integers.

namespace strew::segments {

/// Gives each entry on the last axis of the dense int64 `ids` the j for which it lies between
/// `pointers[j]` and `pointers[j + 1]`, or -1. The other axes of the two agree. Throws `Error` if a
/// pointer is out of order or out of range.
void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                     const Options& options);

}  // namespace strew::segments
