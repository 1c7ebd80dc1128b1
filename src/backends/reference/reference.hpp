#pragma once

#include "backends/backend.hpp"

namespace strew::reference {

extern const BackendEntry kBackend;

}  // namespace strew::reference
