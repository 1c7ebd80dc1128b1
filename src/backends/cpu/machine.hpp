#pragma once

#include <cstdint>

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/masks.hpp"
#include "backends/cpu/kernels/quantize.hpp"
#include "strew/detail/tuning.hpp"

namespace strew::cpu {

/// The size of the first-level data cache.
std::int64_t first_cache_bytes();

/// The size of the largest cache that a core has to itself.
std::int64_t core_cache_bytes();

/// As much of the last-level cache as a call can count on. A huge one has many other users.
std::int64_t shared_cache_bytes();

/// `kBytesAhead` for a core with these caches.
std::int64_t bytes_ahead_for(std::int64_t first_cache, std::int64_t core_cache);

/// The instruction set that a call runs on.
inline Isa isa_of(const Tuning& tuning) {
  return tuning.isa == Isa::unset ? active_isa() : tuning.isa;
}

/// Throws `Error` if this processor lacks `isa`.
const Kernels& kernels_for(Isa isa);
const MaskKernels& mask_kernels_for(Isa isa);
FindQuantizeKernel quantize_kernels_for(Isa isa);

}  // namespace strew::cpu
