#pragma once

#include "strew/call.hpp"

namespace strew {

/// What the `prepare_` functions return.
using Routine = Call;

}  // namespace strew
