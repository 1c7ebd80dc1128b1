#include "backends/cpu/threads/lasting_thread.hpp"

#include <thread>
#include <utility>

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>

#include <csignal>
#endif

// The thread runs the library's code, which must therefore stay loaded. On Linux the linker's
// `nodelete` sees to that, and macOS never unloads a library that has thread-local variables.

namespace strew::cpu {

#ifdef _WIN32

void start_lasting_thread(std::function<void()> body) {
  static const char kInThisLibrary = 0;
  HMODULE library = nullptr;
  GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     &kInThisLibrary, &library);
  std::thread(std::move(body)).detach();
}

#else

namespace {

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &saved_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t saved_{};
};

}  // namespace

void start_lasting_thread(std::function<void()> body) {
  const BlockedSignals inherited;
  std::thread(std::move(body)).detach();
}

#endif

}  // namespace strew::cpu
