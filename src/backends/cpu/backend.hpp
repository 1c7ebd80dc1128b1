#pragma once

#include "backends/backend.hpp"

namespace strew::cpu {

const DeviceBackend* backend();

}  // namespace strew::cpu
