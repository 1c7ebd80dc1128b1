#pragma once

#include "backends/backend.hpp"

namespace strew::cpu {

extern const BackendEntry kBackend;

}  // namespace strew::cpu
