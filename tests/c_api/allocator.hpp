#pragma once

#include <cstddef>
#include <functional>

namespace strew::c_test {

/// While it lives, every thread's allocations go to `allow` first, which refuses one by returning
/// false. That covers `malloc`, `operator new` and a thread's start. `allow` must not allocate.
class AllocationWatch {
 public:
  explicit AllocationWatch(std::function<bool(std::size_t bytes)> allow);
  AllocationWatch(const AllocationWatch&) = delete;
  AllocationWatch& operator=(const AllocationWatch&) = delete;
  ~AllocationWatch();

 private:
  std::function<bool(std::size_t bytes)> allow_;
};

}  // namespace strew::c_test
