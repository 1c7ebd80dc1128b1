#include "backends/cuda/backend.hpp"
#include "backends/cuda/interop.hpp"
#include "backends/registry.hpp"

// The whole layer in a build without CUDA.

namespace strew::cuda {

const DeviceBackend* backend() { return nullptr; }

std::vector<std::string> device_names() { return {}; }

int device_of_managed(const void* /*memory*/, int fallback) { return fallback; }

// `select_backend` words the refusal.

void upload(const MutableView& to, const View& /*from*/, void* /*stream*/) {
  select_backend(to.device);
}

void finish(Device device, void* /*stream*/) { select_backend(device); }

void follow(Device device, void* /*stream*/, void* /*follower*/) { select_backend(device); }

}  // namespace strew::cuda
