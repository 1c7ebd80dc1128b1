#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/passes/host_backend.hpp"
#include "base/arena.hpp"
#include "base/fail.hpp"
#include "base/huge_pages.hpp"

namespace strew::cpu {
namespace {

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
  ask_for_huge_pages(block->memory(), bytes);
  return block->memory();
}

void HostBackend::release(std::byte* memory, Device /*device*/, void* /*stream*/) const noexcept {
  if (memory == nullptr) return;
  Header* block = reinterpret_cast<Header*>(memory) - 1;
  if (block->is_worth_keeping()) {
    offer_huge_pages(block->memory(), block->bytes);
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
