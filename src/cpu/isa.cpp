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
    const std::vector<Isa> isas = available_isas();
    const char* name = std::getenv("STREW_ISA");
    if (name == nullptr || *name == '\0') return isas.back();
    const auto isa = parse<Isa>(name);
    if (std::ranges::find(isas, isa) == isas.end()) {
      fail_value("this processor has no ", isa, "; its widest instruction set is ", isas.back());
    }
    return isa;
  });
  return active;
}

}  // namespace strew
