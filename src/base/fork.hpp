#pragma once

#ifndef _WIN32
#include <pthread.h>
#endif

namespace strew {

/// Has every forked child run `handler` first. Windows has no fork.
inline void run_in_forked_children([[maybe_unused]] void (*handler)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, handler);
#endif
}

}  // namespace strew
