#pragma once

#include <atomic>
#include <memory>

namespace strew {

/// Returns the value that the lambda `make` gave on its first run. The value is never destroyed, so
/// it is usable during exit. A local `static` would take a lock, on which a child forked meanwhile
/// would wait for ever. Here racing threads each run `make`, and one value wins.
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
