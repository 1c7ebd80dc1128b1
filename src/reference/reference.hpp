#pragma once

#include "core/backend.hpp"

namespace strew::reference {

extern const BackendEntry kBackend;

}  // namespace strew::reference
