#include "call/backends.hpp"

#include "core/fail.hpp"
#include "cpu/backend.hpp"
#include "reference/reference.hpp"
#include "strew/runtime.hpp"

namespace strew {

const BackendEntry& select_backend(Device device, Backend backend) {
  if (device.kind != Device::Kind::cpu) {
    fail_value("the tensors are on ", device, ", but this build has no CUDA back end");
  }
  return backend == Backend::reference ? reference::kBackend : cpu::kBackend;
}

std::vector<std::string_view> backends() { return {"cpu", "reference"}; }

std::vector<std::string> cuda_devices() { return {}; }

std::string_view version() { return STREW_VERSION; }

}  // namespace strew
