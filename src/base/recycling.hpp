#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace strew {

/// An allocator that keeps the last `T` freed for the next allocation. A `Program` and its stages
/// are too large for malloc's fast path, and allocating them would be a tenth of a tiny call.
template <class T>
struct Recycling {
  using value_type = T;

  Recycling() = default;
  template <class Other>
  explicit Recycling(const Recycling<Other>& /*other*/) {}

  static T* allocate(std::size_t count) {
    T* kept = count == 1 ? spare().exchange(nullptr) : nullptr;
    return kept != nullptr ? kept : std::allocator<T>().allocate(count);
  }

  static void deallocate(T* memory, std::size_t count) {
    if (count == 1) memory = spare().exchange(memory);
    if (memory != nullptr) std::allocator<T>().deallocate(memory, count);
  }

  friend bool operator==(const Recycling&, const Recycling&) = default;

 private:
  static std::atomic<T*>& spare() {
    static std::atomic<T*> kept{nullptr};
    return kept;
  }
};

/// A base class that makes `new T` use `Recycling`. `T` must be final.
template <class T>
class Recycled {
 public:
  static void* operator new(std::size_t /*bytes*/) { return Recycling<T>::allocate(1); }
  static void operator delete(void* memory) {
    Recycling<T>::deallocate(static_cast<T*>(memory), 1);
  }

 private:
  Recycled() = default;
  friend T;
};

}  // namespace strew
