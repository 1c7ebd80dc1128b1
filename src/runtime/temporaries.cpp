#include "runtime/temporaries.hpp"

#include <algorithm>

#include "backends/registry.hpp"
#include "base/fail.hpp"
#include "base/layout.hpp"

namespace strew {
namespace {

std::size_t bytes_for(const MutableView& dense) {
  return static_cast<std::size_t>(std::max<std::int64_t>(element_count(dense.shape), 1) *
                                  size_of(dense.dtype));
}

}  // namespace

Buffer::Buffer(DType dtype, const Dims& shape, Device device, void* stream)
    : backend_(select_backend(device)),
      stream_(stream),
      view_(nullptr, dtype, shape),
      lent_(device, bytes_for(view_)) {
  view_.device = device;
  view_.data = lent_.data();
  if (view_.data != nullptr) return;
  try {
    view_.data = backend_.allocate(bytes_for(view_), device, stream);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::memory) throw;
    // The shape shows the cause, such as a huge number of segments.
    throw Error(error.kind(), concat(error.what(), ", for ", dtype, " of shape ", shape));
  }
}

Buffer::~Buffer() {
  if (lent_.data() != nullptr) return;
  backend_.release(static_cast<std::byte*>(view_.data), view_.device, stream_);
}

Constant::Constant(const Scalar& value, Device device, void* stream)
    : element_(on_host_.data(), value.dtype, {}) {
  if (device.kind != Device::Kind::cpu) {
    element_ = on_device_.emplace(value.dtype, Dims{}, device, stream).view();
    if (Workspace::is_rehearsal()) return;
  }
  select_backend(device).upload(element_, value, stream);
}

View Constant::view(const Dims& shape) const {
  View view = element_;
  view.shape = shape;
  view.strides = Dims::filled(shape.size(), 0);
  return view;
}

}  // namespace strew
