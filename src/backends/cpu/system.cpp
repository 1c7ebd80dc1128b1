#include "backends/cpu/system.hpp"

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

#include "base/layout.hpp"

#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(_WIN32)
#include <windows.h>
#else
#include <sched.h>
#include <unistd.h>
#endif

namespace strew::cpu {

#if defined(__APPLE__)

namespace {

// A value has 4 or 8 bytes, the lowest first. "perflevel0" means the performance cores.
std::int64_t system_value(const char* name) {
  std::int64_t value = 0;
  std::size_t bytes = sizeof(value);
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

// Apple silicon has no third level: a cluster of cores shares the second.
std::int64_t reported_cache_bytes(int level) {
  if (level == 1) return system_value("hw.perflevel0.l1dcachesize");
  const std::int64_t second = system_value("hw.perflevel0.l2cachesize");
  if (level == 3) return std::max(second, system_value("hw.perflevel0.l3cachesize"));
  return second / std::max<std::int64_t>(system_value("hw.perflevel0.cpusperl2"), 1);
}

// Threads get equal shares of a call, so the others would wait for one on an efficiency core.
std::int64_t reported_cores() {
  const std::int64_t fast = system_value("hw.perflevel0.logicalcpu");
  return fast > 0 ? fast : std::thread::hardware_concurrency();
}

#elif defined(_WIN32)

std::int64_t reported_cache_bytes(int level) {
  using Part = SYSTEM_LOGICAL_PROCESSOR_INFORMATION;
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<Part> parts(bytes / sizeof(Part));
  if (GetLogicalProcessorInformation(parts.data(), &bytes) == 0) return 0;
  const auto found = std::ranges::find_if(parts, [level](const Part& part) {
    return part.Relationship == RelationCache && part.Cache.Level == level &&
           part.Cache.Type != CacheInstruction;
  });
  return found == parts.end() ? 0 : found->Cache.Size;
}

std::int64_t reported_cores() { return std::thread::hardware_concurrency(); }

#else

std::int64_t reported_cache_bytes([[maybe_unused]] int level) {
#ifdef _SC_LEVEL2_CACHE_SIZE
  constexpr int kNames[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
  return std::max<std::int64_t>(sysconf(kNames[level - 1]), 0);
#else
  return 0;
#endif
}

std::int64_t reported_cores() {
  std::int64_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cores = CPU_COUNT(&allowed);
  // A container's quota; the file says "max" where there is none.
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, ceil_div(quota, period));
  }
#endif
  return cores;
}

#endif

}  // namespace strew::cpu
