#pragma once

#include <optional>

#include "backends/backend.hpp"
#include "runtime/workspace.hpp"
#include "strew/options.hpp"
#include "strew/view.hpp"

// Tensors that a call makes for itself.

namespace strew {

/// A dense row-major tensor with unspecified contents, for the length of one call. It lies in the
/// thread's `Workspace`, if there is one.
class Buffer {
 public:
  Buffer(DType dtype, const Dims& shape, Device device, void* stream);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] const MutableView& view() const { return view_; }

 private:
  const DeviceBackend& backend_;
  void* stream_;
  MutableView view_;
  Workspace::Piece lent_;
};

/// One element on a device, to be read as a tensor of any shape. It must outlive its views.
class Constant {
 public:
  Constant(const Scalar& value, Device device, void* stream);

  /// All of its strides are 0.
  [[nodiscard]] View view(const Dims& shape) const;

 private:
  alignas(Scalar) decltype(Scalar::bytes) on_host_{};
  std::optional<Buffer> on_device_;
  MutableView element_;
};

}  // namespace strew
