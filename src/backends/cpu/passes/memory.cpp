#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/passes/host_backend.hpp"
#include "base/arena.hpp"
#include "base/fail.hpp"

namespace strew::cpu {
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

class KeptOnHost final : public KeptMemory {
 public:
  KeptOnHost(const HostBackend& host, std::size_t bytes)
      : host_(host), memory_(host.allocate(bytes + Arena::kAlignment, {}, nullptr)) {}
  ~KeptOnHost() override { host_.release(memory_, {}, nullptr); }
  KeptOnHost(const KeptOnHost&) = delete;
  KeptOnHost& operator=(const KeptOnHost&) = delete;

  [[nodiscard]] std::byte* data() const override { return Arena::align(memory_); }
  void note_use(void* /*stream*/) const override {}

 private:
  const HostBackend& host_;
  std::byte* memory_;
};

}  // namespace

// Large pieces ask for huge pages.
std::byte* HostBackend::allocate(std::size_t bytes, Device /*device*/, void* /*stream*/) const {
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

void HostBackend::release(std::byte* memory, Device /*device*/, void* /*stream*/) const noexcept {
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

std::shared_ptr<KeptMemory> HostBackend::keep(std::size_t bytes, Device /*device*/,
                                              void* /*stream*/) const {
  return std::make_shared<KeptOnHost>(*this, bytes);
}

View HostBackend::download(const View& view, std::vector<std::byte>& /*copy*/,
                           void* /*stream*/) const {
  return view;
}

void HostBackend::upload(const MutableView& out, const Scalar& value, void* /*stream*/) const {
  std::memcpy(out.data, value.bytes.data(), static_cast<std::size_t>(size_of(value.dtype)));
}

}  // namespace strew::cpu
