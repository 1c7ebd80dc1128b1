#include "cpu/machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.hpp"
#include "strew/runtime.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace strew {

std::vector<Isa> available_isas() {
  std::vector<Isa> isas{Isa::baseline};
#ifdef __x86_64__
  // Older Clang has no name for F16C in __builtin_cpu_supports.
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || (features & bit_F16C) == 0) return isas;
  isas.push_back(Isa::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    isas.push_back(Isa::avx512);
  }
#endif
  return isas;
}

Isa active_isa() {
  static const Isa active = named("STREW_ISA", [] {
    const char* name = std::getenv("STREW_ISA");
    const Isa isa = name == nullptr || *name == '\0' ? available_isas().back() : parse<Isa>(name);
    cpu::kernels_for(isa);
    return isa;
  });
  return active;
}

const cpu::Kernels& cpu::kernels_for(Isa isa) {
  static const Isa widest = available_isas().back();
  if (isa > widest) {
    fail_value("this processor has no ", isa, "; its widest instruction set is ", widest);
  }
#ifdef __x86_64__
  if (isa == Isa::avx512) return avx512::kKernels;
  if (isa == Isa::avx2) return avx2::kKernels;
#endif
  return baseline::kKernels;
}

std::int64_t cpu::core_cache_bytes() {
  static const std::int64_t bytes = [] {
    std::int64_t reported = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return reported > 0 ? std::clamp<std::int64_t>(reported, 256 << 10, 2 << 20) : 1 << 20;
  }();
  return bytes;
}

std::int64_t cpu::shared_cache_bytes() {
  static const std::int64_t bytes = [] {
    std::int64_t reported = 0;
#ifdef _SC_LEVEL3_CACHE_SIZE
    reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
#endif
    return reported > 0 ? std::clamp<std::int64_t>(reported, 4 << 20, 32 << 20) : 32 << 20;
  }();
  return bytes;
}

}  // namespace strew
