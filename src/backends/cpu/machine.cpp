#include "backends/cpu/machine.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/system.hpp"
#include "base/fail.hpp"
#include "base/once.hpp"
#include "strew/runtime.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace strew {
namespace {

struct KernelSet {
  Isa isa;
  const cpu::Kernels* kernels;
  const cpu::MaskKernels* mask_kernels;
  cpu::FindQuantizeKernel quantize_kernels;
};

// The widest last.
constexpr KernelSet kBuilt[] = {
    {Isa::baseline, &cpu::baseline::kKernels, &cpu::baseline::kMaskKernels,
     cpu::baseline::find_quantize_kernel},
#ifdef STREW_HAS_AVX2
    {Isa::avx2, &cpu::avx2::kKernels, &cpu::avx2::kMaskKernels, cpu::avx2::find_quantize_kernel},
#endif
#ifdef STREW_HAS_AVX512
    {Isa::avx512, &cpu::avx512::kKernels, &cpu::avx512::kMaskKernels,
     cpu::avx512::find_quantize_kernel},
#endif
};

Isa widest_of_processor() {
#ifdef __x86_64__
  // Older Clang has no name for F16C in __builtin_cpu_supports.
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && (features & bit_F16C) != 0) {
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return has_avx512 ? Isa::avx512 : Isa::avx2;
  }
#endif
  return Isa::baseline;
}

}  // namespace

std::vector<Isa> available_isas() {
  const Isa widest = widest_of_processor();
  std::vector<Isa> isas;
  for (const KernelSet& built : kBuilt) {
    if (built.isa <= widest) isas.push_back(built.isa);
  }
  return isas;
}

Isa active_isa() {
  const auto choose = [] {
    const char* name = std::getenv("STREW_ISA");
    const Isa isa = name == nullptr || *name == '\0' ? available_isas().back() : parse<Isa>(name);
    cpu::kernels_for(isa);
    return isa;
  };
  return once([&] { return named("STREW_ISA", choose); });
}

const cpu::Kernels& cpu::kernels_for(Isa isa) {
  const Isa widest = once([] { return widest_of_processor(); });
  if (isa > widest) {
    fail_value("this processor has no ", isa, "; its widest instruction set is ", widest);
  }
  for (const KernelSet& built : kBuilt) {
    if (built.isa == isa) return *built.kernels;
  }
  fail_value("this build has no ", isa, " kernels; the CMake variable STREW_ISAS chooses them");
}

const cpu::MaskKernels& cpu::mask_kernels_for(Isa isa) {
  return *std::ranges::find(kBuilt, &kernels_for(isa), &KernelSet::kernels)->mask_kernels;
}

cpu::FindQuantizeKernel cpu::quantize_kernels_for(Isa isa) {
  return std::ranges::find(kBuilt, &kernels_for(isa), &KernelSet::kernels)->quantize_kernels;
}

namespace {

// What the system reports, within what one core can expect to have, or else `usual`.
std::int64_t cache_bytes(int level, std::int64_t least, std::int64_t usual, std::int64_t most) {
  const std::int64_t reported = cpu::reported_cache_bytes(level);
  return reported > 0 ? std::clamp(reported, least, most) : usual;
}

}  // namespace

namespace cpu {

std::int64_t first_cache_bytes() {
  return once([] { return cache_bytes(1, 16 << 10, 32 << 10, 128 << 10); });
}

std::int64_t core_cache_bytes() {
  return once([] { return cache_bytes(2, 256 << 10, 1 << 20, 2 << 20); });
}

std::int64_t shared_cache_bytes() {
  return once([] { return cache_bytes(3, 4 << 20, 32 << 20, 32 << 20); });
}

// What has been asked for must not push out what is in use, at either level. A core with larger
// caches also reads faster, and can await more misses.
std::int64_t bytes_ahead_for(std::int64_t first_cache, std::int64_t core_cache) {
  constexpr std::int64_t kUnit = 4096;
  return std::clamp(std::min(first_cache / 4, core_cache / 32) / kUnit * kUnit, kUnit,
                    kRoomForPairsAhead * kLineBytes);
}

// A call from another static initializer may find these at 0, which only makes it slower.
const std::int64_t kBytesAhead = bytes_ahead_for(first_cache_bytes(), core_cache_bytes());
const std::int64_t kNearBytesAhead = kBytesAhead / 4;
const std::int64_t kScanBytesAhead = kBytesAhead / 2;
// A Zen 3, with 512 KiB, is faster without. A Zen 5 takes twice as long without.
const std::int64_t kStretchBytesAhead = core_cache_bytes() < (1 << 20) ? 0 : kNearBytesAhead;
const std::int64_t kMostPairsAhead = kBytesAhead / kLineBytes;

}  // namespace cpu
}  // namespace strew
