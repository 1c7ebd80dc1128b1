#pragma once

#include "backends/backend.hpp"

namespace strew::reference {

const DeviceBackend* backend();

}  // namespace strew::reference
