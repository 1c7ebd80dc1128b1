#include "core/host_memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

#include "core/fail.hpp"

namespace strew {

std::byte* allocate_host(std::size_t bytes, Device /*device*/, void* /*stream*/) {
  auto* memory = static_cast<std::byte*>(std::malloc(bytes));
  if (memory == nullptr) {
    throw Error(ErrorKind::memory, concat("could not allocate ", bytes, " bytes of scratch"));
  }
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (bytes >= 2 * kHugePage) {
    const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kHugePage;
    madvise(memory + skip, (bytes - skip) / kHugePage * kHugePage, MADV_HUGEPAGE);  // only a hint
  }
#endif
  return memory;
}

void release_host(std::byte* memory, Device /*device*/, void* /*stream*/) noexcept {
  std::free(memory);
}

}  // namespace strew
