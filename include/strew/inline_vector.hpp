#pragma once

#include <algorithm>
#include <initializer_list>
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
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) items_[i] = other.items_[i];
    return *this;
  }

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool contains(const T& item) const {
    return std::find(begin(), end(), item) != end();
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
    items_[size_++] = item;
  }
  void pop_back() noexcept { --size_; }
  void clear() noexcept { size_ = 0; }

  void insert(int position, const T& item) {
    push_back(item);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::rotate(begin() + position, begin() + position + 1, end());
    pop_back();
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse_more_axes() {
    throw Error(ErrorKind::value,
                "a tensor may have at most " + std::to_string(Capacity) + " axes");
  }

  int size_ = 0;
  T items_[Capacity];
};

}  // namespace strew
