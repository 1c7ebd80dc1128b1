#pragma once

#include <initializer_list>

#include "backends/backend.hpp"

namespace strew {

/// Throws `Error` if this build cannot serve `device` in that way.
const DeviceBackend& select_backend(Device device, Backend backend = Backend::unset);

/// The same, for the device of `tensors`. Throws `Error` unless they are on one.
const DeviceBackend& backend_for(std::initializer_list<View> tensors, const Options& options);

}  // namespace strew
