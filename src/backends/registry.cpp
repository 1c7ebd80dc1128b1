#include "backends/registry.hpp"

#include "backends/cpu/backend.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/reference/reference.hpp"
#include "base/fail.hpp"
#include "strew/runtime.hpp"

namespace strew {

const BackendEntry& select_backend(Device device, Backend backend) {
  if (device.kind == Device::Kind::cpu) {
    return backend == Backend::reference ? reference::kBackend : cpu::kBackend;
  }
  if (cuda::backend() == nullptr) {
    fail_value("the tensors are on ", device, ", but this build has no CUDA back end; ",
               "move them to the CPU, or build strew where nvcc is installed");
  }
  if (backend == Backend::reference) {
    fail_value("the tensors are on ", device, ", but the reference loop runs only on the CPU");
  }
  return *cuda::backend();
}

const Accelerator* accelerator_of(Device device, Backend backend) {
  if (device.kind == Device::Kind::cpu) return nullptr;
  select_backend(device, backend);
  return cuda::accelerator();
}

const Accelerator* accelerator_for(std::initializer_list<View> tensors, const Options& options) {
  const Device device = tensors.begin()->device;
  for (const View& tensor : tensors) {
    if (tensor.device == device) continue;
    fail_value("the tensors are on both ", device, " and ", tensor.device, "; move one of them");
  }
  return accelerator_of(device, options.backend);
}

std::vector<std::string_view> backends() {
  if (cuda::backend() == nullptr) return {"cpu", "reference"};
  return {"cpu", "cuda", "reference"};
}

std::vector<std::string> cuda_devices() { return cuda::device_names(); }

std::string_view version() { return STREW_VERSION; }

}  // namespace strew
