#pragma once

#include <algorithm>
#include <initializer_list>
#include <new>
#include <string>

#include "strew/error.hpp"

namespace strew {

/// A list with one entry per axis. It never allocates, and copies only the entries in use.
template <class T, int Capacity>
class InlineVector {
 public:
  using value_type = T;

  // Not defaulted: value-initialisation would then clear the unused entries on every call.
  InlineVector() noexcept {}  // NOLINT(modernize-use-equals-default)
  InlineVector(std::initializer_list<T> items) : InlineVector(items.begin(), items.end()) {}
  InlineVector(const InlineVector& other) noexcept { *this = other; }

  template <std::input_iterator Iterator>
  InlineVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }

  [[nodiscard]] static InlineVector filled(int count, const T& item) {
    InlineVector result;
    for (int i = 0; i < count; ++i) result.push_back(item);
    return result;
  }

  InlineVector& operator=(const InlineVector& other) noexcept {
    if (this == &other) return *this;
    size_ = other.size_;
    for (int i = 0, size = size_; i < size; ++i) {
      new (items_ + i) T(other.items_[i]);
      asm("");  // keeps the loop from becoming a call to memmove, which costs more for so few
    }
    return *this;
  }

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool contains(const T& item) const {
    for (const T& own : *this) {  // NOLINT(readability-use-anyofallof): that unrolls out of line
      if (own == item) return true;
    }
    return false;
  }

  T& operator[](int i) noexcept { return items_[i]; }
  const T& operator[](int i) const noexcept { return items_[i]; }
  T& back() noexcept { return items_[size_ - 1]; }
  [[nodiscard]] const T& back() const noexcept { return items_[size_ - 1]; }
  T* begin() noexcept { return items_; }
  T* end() noexcept { return items_ + size_; }
  [[nodiscard]] const T* begin() const noexcept { return items_; }
  [[nodiscard]] const T* end() const noexcept { return items_ + size_; }

  void push_back(const T& item) {
    if (size_ == Capacity) refuse_more_axes();
    new (items_ + size_++) T(item);
  }
  void pop_back() noexcept { --size_; }
  void clear() noexcept { size_ = 0; }

  void insert(int position, const T& item) {
    push_back(item);
    for (int i = size_ - 1; i > position; --i) std::swap(items_[i], items_[i - 1]);
  }
  void erase(int position) {
    for (int i = position + 1; i < size_; ++i) std::swap(items_[i - 1], items_[i]);
    pop_back();
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    return a.size_ == b.size_ && std::mismatch(a.begin(), a.end(), b.begin()).first == a.end();
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse_more_axes() {
    throw Error(ErrorKind::value,
                "a tensor may have at most " + std::to_string(Capacity) + " axes");
  }

  int size_ = 0;
  union {  // so that the unused entries are not constructed
    T items_[Capacity];
  };
};

}  // namespace strew
