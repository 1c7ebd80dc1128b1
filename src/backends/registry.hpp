#pragma once

#include <initializer_list>

#include "backends/backend.hpp"

namespace strew {

class Accelerator;

/// Throws `Error` if this build cannot serve `device` in that way.
const BackendEntry& select_backend(Device device, Backend backend);

/// Null for the CPU. Throws as `select_backend` does.
const Accelerator* accelerator_of(Device device, Backend backend = Backend::unset);

/// Null if the tensors are on the CPU. Throws `Error` unless they are on one device.
const Accelerator* accelerator_for(std::initializer_list<View> tensors, const Options& options);

}  // namespace strew
