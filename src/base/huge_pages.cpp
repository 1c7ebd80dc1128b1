#include "base/huge_pages.hpp"

#include <cstdint>
#include <span>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif

namespace strew {
namespace {

// None, if there might be fewer than one. The size is a multiple of every system's small page.
std::span<std::byte> whole_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (bytes < 2 * kHugePage) return {};
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kHugePage;
  return {static_cast<std::byte*>(memory) + skip, (bytes - skip) / kHugePage * kHugePage};
}

}  // namespace

// macOS has no huge pages on Apple silicon, and those of Windows need a privilege.
void ask_for_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const std::span pages = whole_huge_pages(memory, bytes);
  if (!pages.empty()) madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
#endif
}

void offer_huge_pages(void* memory, std::size_t bytes) {
  const std::span pages = whole_huge_pages(memory, bytes);
  if (pages.empty()) return;
#ifdef _WIN32
  VirtualAlloc(pages.data(), pages.size(), MEM_RESET, PAGE_READWRITE);
#elif defined(MADV_FREE)
  madvise(pages.data(), pages.size(), MADV_FREE);
#endif
}

}  // namespace strew
