#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "strew/detail/export.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

namespace strew {

/// What `Call` is to a request, for a function that takes several steps or makes tensors of its
/// own. The `prepare_` functions return one.
///
/// Making it reads only shapes, types and addresses, and throws for all but an index's value. The
/// tensors' memory and their plans must outlive it. It may run any number of times, from one thread
/// at a time.
class STREW_API Routine {
 public:
  /// Internal.
  using Body = std::function<void(const Options& options)>;
  /// Internal. `body` is rehearsed once, with every step planned and none run.
  Routine(Device device, const Options& options, Body body);

  [[nodiscard]] std::size_t workspace_size() const { return workspace_size_; }

  /// As `Call::run`: every temporary tensor and all scratch come from `workspace`. Unlike a `Call`,
  /// it plans its steps anew, which takes a few small allocations on the host.
  void run(std::span<std::byte> workspace, void* stream = nullptr);

 private:
  Device device_;
  Options options_;
  Body body_;
  std::size_t workspace_size_ = 0;
};

}  // namespace strew
