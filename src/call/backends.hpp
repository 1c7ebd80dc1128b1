#pragma once

#include "core/backend.hpp"

namespace strew {

class Accelerator;

/// Throws `Error` if this build cannot serve `device` in that way.
const BackendEntry& select_backend(Device device, Backend backend);

/// Null for the CPU. Throws as `select_backend` does.
const Accelerator* accelerator_of(Device device, Backend backend = Backend::unset);

}  // namespace strew
