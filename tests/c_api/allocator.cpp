#include "allocator.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <utility>

// Stands in front of the allocator: glibc's, or AddressSanitizer's if that is linked in. The file
// is never instrumented, since it runs before a sanitizer has started.

namespace {

constinit std::atomic<const std::function<bool(std::size_t)>*> watcher{nullptr};

bool allowed(std::size_t bytes) {
  const auto* allow = watcher.load();
  if (allow == nullptr || (*allow)(bytes)) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

strew::c_test::AllocationWatch::AllocationWatch(std::function<bool(std::size_t)> allow)
    : allow_(std::move(allow)) {
  watcher = &allow_;
}

strew::c_test::AllocationWatch::~AllocationWatch() { watcher = nullptr; }

#ifdef STREW_UNDER_ASAN
#define NEXT(name) __interceptor_##name
#else
#define NEXT(name) __libc_##name
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {

void* NEXT(malloc)(std::size_t size);
void* NEXT(calloc)(std::size_t count, std::size_t size);
void* NEXT(realloc)(void* memory, std::size_t size);
void* NEXT(memalign)(std::size_t alignment, std::size_t size);

#pragma GCC visibility push(default)
void* malloc(std::size_t size) noexcept { return allowed(size) ? NEXT(malloc)(size) : nullptr; }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return allowed(count * size) ? NEXT(calloc)(count, size) : nullptr;
}
void* realloc(void* memory, std::size_t size) noexcept {
  return allowed(size) ? NEXT(realloc)(memory, size) : nullptr;
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allowed(size) ? NEXT(memalign)(alignment, size) : nullptr;
}
int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory == nullptr ? ENOMEM : 0;
}
#pragma GCC visibility pop
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

// AddressSanitizer's own do not go through malloc.
void* operator new(std::size_t size) {
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
