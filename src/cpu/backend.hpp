#pragma once

#include "core/backend.hpp"

namespace strew::cpu {

extern const BackendEntry kBackend;

}  // namespace strew::cpu
