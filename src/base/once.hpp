#pragma once

#include <atomic>
#include <memory>

namespace strew {

/// What the lambda `make` returned when it first ran; it is never destroyed, so calls may come
/// while the process exits. A function's `static` would do, but for the lock that guards its
/// making: a child that is forked meanwhile would wait on that for ever. Here threads that race
/// each make one.
template <class Make>
const auto& once(Make make) {
  using Value = decltype(make());
  static constinit std::atomic<const Value*> kept{nullptr};
  const Value* value = kept.load(std::memory_order_acquire);
  if (value != nullptr) return *value;
  auto made = std::make_unique<const Value>(make());
  return kept.compare_exchange_strong(value, made.get()) ? *made.release() : *value;
}

}  // namespace strew
