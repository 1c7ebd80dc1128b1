#pragma once

#include "strew/view.hpp"

namespace strew::dialects {

/// Whether some byte belongs to an element of both, which is not so for interleaved views. Strides
/// too tangled for a short search count as not sharing.
bool share_memory(const View& a, const View& b);

}  // namespace strew::dialects
