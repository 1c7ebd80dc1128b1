#pragma once

#include <cstddef>
#include <cstdint>

namespace strew {

/// Hands out pieces of a workspace. One made without memory only counts, so the code that carves a
/// workspace also sizes it.
class Arena {
 public:
  /// The alignment of every piece. Enough for CUB, and no two pieces share a cache line.
  static constexpr std::size_t kAlignment = 256;

  /// The first aligned address at or after `memory`.
  static std::byte* align(std::byte* memory) {
    return memory + -reinterpret_cast<std::uintptr_t>(memory) % kAlignment;
  }

  static constexpr std::size_t rounded(std::size_t bytes) {
    return (bytes + kAlignment - 1) / kAlignment * kAlignment;
  }

  Arena() = default;
  explicit Arena(std::byte* memory) : memory_(memory) {}

  template <class T>
  T* take(std::int64_t count) {
    T* piece = memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + used_);
    used_ += rounded(static_cast<std::size_t>(count) * sizeof(T));
    return piece;
  }

  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::byte* memory_ = nullptr;
  std::size_t used_ = 0;
};

}  // namespace strew
