#pragma once

#include <cstddef>

#include "strew/view.hpp"

namespace strew {

/// Scratch for the back ends that run on the host; large pieces ask for huge pages. Throws `Error`
/// if there is none.
std::byte* allocate_host(std::size_t bytes, Device device, void* stream);
void release_host(std::byte* memory, Device device, void* stream) noexcept;

}  // namespace strew
