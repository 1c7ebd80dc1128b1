#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#ifdef __APPLE__
#include <libproc.h>
#endif

namespace strew::test_process {

inline long thread_count() {
#ifdef __APPLE__
  proc_taskinfo task{};
  proc_pidinfo(getpid(), PROC_PIDTASKINFO, 0, &task, sizeof(task));
  return task.pti_threadnum;
#else
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
#endif
}

/// Whether `check` returns true in a forked child, or exits with 0. A child that hangs is ended.
template <class Check>
bool holds_in_child(Check check) {
  constexpr unsigned kPatienceSeconds = 300;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatienceSeconds);
    _exit([&]() noexcept { return check(); }() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace strew::test_process
