#include "call/backends.hpp"

#include "core/fail.hpp"
#include "reference/reference.hpp"
#include "strew/runtime.hpp"

namespace strew {

const BackendEntry& select_backend(Device device, Backend /*backend*/) {
  if (device.kind != Device::Kind::cpu) {
    fail_value("the tensors are on ", device, ", but this build has no CUDA back end");
  }
  return reference::kBackend;
}

std::vector<std::string_view> backends() { return {"reference"}; }

std::string_view version() { return STREW_VERSION; }

}  // namespace strew
