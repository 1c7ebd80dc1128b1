#pragma once

#include "strew/executor.hpp"

namespace strew::cpu {

/// strew's own threads, of which it starts enough to run `threads` tasks at once, the caller
/// included. If the system refuses a thread, the others do its share.
Executor& default_pool(int threads);

}  // namespace strew::cpu
