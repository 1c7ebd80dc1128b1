#include "base/host_memory.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "base/fail.hpp"

namespace strew {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

// The C library hands large blocks straight back to the system, and clearing the pages of the next
// one can take as long as the call. So one block of moderate size is kept.
constexpr std::size_t kLeastKeptBytes = std::size_t{8} << 20;
constexpr std::size_t kMostKeptBytes = std::size_t{256} << 20;

struct alignas(std::max_align_t) Header {
  std::size_t bytes;

  std::byte* memory() { return reinterpret_cast<std::byte*>(this + 1); }
  [[nodiscard]] bool is_worth_keeping() const {
    return bytes >= kLeastKeptBytes && bytes <= kMostKeptBytes;
  }
};

std::atomic<Header*>& kept_block() {
  static std::atomic<Header*> block{nullptr};
  return block;
}

// Only a hint, about the whole huge pages in the block.
[[maybe_unused]] void advise(Header& block, int advice) {
  if (block.bytes < 2 * kHugePage) return;
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(block.memory()) % kHugePage;
  madvise(block.memory() + skip, (block.bytes - skip) / kHugePage * kHugePage, advice);
}

}  // namespace

std::byte* allocate_host(std::size_t bytes, Device /*device*/, void* /*stream*/) {
  if (Header{bytes}.is_worth_keeping()) {
    Header* kept = kept_block().exchange(nullptr);
    if (kept != nullptr && kept->bytes >= bytes && kept->bytes <= 2 * bytes) return kept->memory();
    std::free(kept);
  }
  const bool fits = bytes <= SIZE_MAX - sizeof(Header);
  auto* block = static_cast<Header*>(fits ? std::malloc(sizeof(Header) + bytes) : nullptr);
  if (block == nullptr) {
    throw Error(ErrorKind::memory, concat("could not allocate ", bytes, " bytes of scratch"));
  }
  block->bytes = bytes;
#ifdef MADV_HUGEPAGE
  advise(*block, MADV_HUGEPAGE);
#endif
  return block->memory();
}

void release_host(std::byte* memory, Device /*device*/, void* /*stream*/) noexcept {
  if (memory == nullptr) return;
  Header* block = reinterpret_cast<Header*>(memory) - 1;
  if (block->is_worth_keeping()) {
#ifdef MADV_FREE
    advise(*block, MADV_FREE);  // the system may take the pages back if it runs short
#endif
    block = kept_block().exchange(block);
  }
  std::free(block);
}

}  // namespace strew
