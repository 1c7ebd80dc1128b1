#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace strew {

/// Gives the system `advice` on the whole huge pages in some memory. It is only a hint.
inline void advise_huge_pages(void* memory, std::size_t bytes, int advice) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (bytes < 2 * kHugePage) return;
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kHugePage;
  madvise(static_cast<std::byte*>(memory) + skip, (bytes - skip) / kHugePage * kHugePage, advice);
}

/// For new memory that is about to be written whole. A fault for each small page of it would take
/// several times as long as the writing.
inline void ask_for_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  advise_huge_pages(memory, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace strew
