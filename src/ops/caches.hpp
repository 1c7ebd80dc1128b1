#pragma once

#include <span>

#include "strew/request.hpp"

namespace strew::ops {

/// The writes and reads of static and paged caches.
std::span<const Operator> cache_operators();

/// Runs `common` on each cache with its updates, as one call. `scales` is empty, or has one for all
/// the caches, or one for each.
void update_caches(const Request& common, std::span<const MutableView> caches,
                   std::span<const View> updates, std::span<const View> scales = {});

}  // namespace strew::ops
