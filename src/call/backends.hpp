#pragma once

#include "core/backend.hpp"

namespace strew {

/// Throws `Error` if this build cannot serve `device` in that way.
const BackendEntry& select_backend(Device device, Backend backend);

}  // namespace strew
