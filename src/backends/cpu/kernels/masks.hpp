#pragma once

#include <cstddef>
#include <cstdint>

// Kernels on a mask that is packed into bits: entry i is bit i % 64 of word i / 64.

namespace strew::cpu {

inline constexpr std::int64_t kWordBits = 64;

/// Moves items of one size, of which `x` and `out` have one for each bit of `count` words, and
/// `values` one for each bit that is set. `out` may be `x`. A kernel is null if the instruction set
/// has nothing faster than a loop over the set bits.
struct ItemKernels {
  /// So many items past the last of `values` may be read or overwritten.
  static constexpr std::int64_t kSpareItems = 8;

  using Merge = void (*)(std::byte* out, const std::byte* x, const std::byte* values,
                         const std::uint64_t* words, std::int64_t count);

  void (*compress)(std::byte* values, const std::byte* x, const std::uint64_t* words,
                   std::int64_t count) = nullptr;
  Merge expand = nullptr;
  /// As `expand`, but with a single value for all.
  Merge blend = nullptr;
};

struct MaskKernels {
  /// Writes `count` words, with a bit set for each byte that is not 0. Returns how many are set.
  std::int64_t (*pack)(std::uint64_t* words, const std::byte* bytes, std::int64_t count);

  /// For items of 1, 2, 4, 8 and 16 bytes.
  ItemKernels items[5];
};

namespace baseline {
extern const MaskKernels kMaskKernels;
}
namespace avx2 {
extern const MaskKernels kMaskKernels;
}
namespace avx512 {
extern const MaskKernels kMaskKernels;
}

}  // namespace strew::cpu
