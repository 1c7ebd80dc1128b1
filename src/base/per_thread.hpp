#pragma once

#ifdef __MINGW32__
#include <cxxabi.h>
#endif

namespace strew {

/// This thread's one `T`, which ends with the thread. Use it in place of a `thread_local` that has
/// a destructor, since MinGW's GCC frees such a variable before it destroys it.
template <class T>
T& per_thread() {
#ifdef __MINGW32__
  thread_local T* value = nullptr;
  if (value == nullptr) {
    value = new T;
    abi::__cxa_thread_atexit([](void* made) { delete static_cast<T*>(made); }, value, nullptr);
  }
  return *value;
#else
  thread_local T value;
  return value;
#endif
}

}  // namespace strew
