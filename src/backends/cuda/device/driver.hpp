#pragma once

#include <optional>

// What only CUDA's driver interface can do without making a context, which takes hundreds of MB of
// a GPU's memory. The runtime finds the functions, so nothing links the driver.

namespace strew::cuda {

/// The calling thread's context, or null if it has none or there is no driver.
void* current_context();

/// Takes what `current_context` gave.
void restore_context(void* context) noexcept;

/// Nothing if there is no driver, or `memory` is not CUDA's.
std::optional<int> device_of_memory(const void* memory);

}  // namespace strew::cuda
