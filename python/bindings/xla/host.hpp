#pragma once

#include <xla/ffi/api/c_api.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "strew/executor.hpp"
#include "strew/view.hpp"

// What XLA lends to a handler for the length of one call, all through the table in its call frame.

namespace strew::python::xla {

/// XLA's threads on the CPU.
class Threads final : public Executor {
 public:
  explicit Threads(const XLA_FFI_CallFrame& frame) : frame_(frame) {}

  [[nodiscard]] int concurrency() const override;
  void parallel_for(int count, Task task, void* context) noexcept override;

  /// The tasks that XLA has accepted in this process.
  static std::int64_t scheduled();

 private:
  const XLA_FFI_CallFrame& frame_;
};

/// GPU memory from XLA's allocator. It may be released while work on the call's stream still uses
/// it, since XLA hands it out again only to later work on that stream.
class Scratch {
 public:
  Scratch(const XLA_FFI_CallFrame& frame, std::size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::span<std::byte> memory() const { return memory_; }

 private:
  const XLA_FFI_CallFrame& frame_;
  std::span<std::byte> memory_;
};

void* stream_of(const XLA_FFI_CallFrame& frame);
Device gpu_of(const XLA_FFI_CallFrame& frame);

}  // namespace strew::python::xla
