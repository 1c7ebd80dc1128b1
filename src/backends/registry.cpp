#include "backends/registry.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/backend.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/reference/reference.hpp"
#include "base/fail.hpp"
#include "strew/runtime.hpp"

namespace strew {
namespace {

struct Registration {
  Device::Kind kind;
  std::string_view name;
  /// Gives null in a build without this back end.
  const DeviceBackend* (*find)();
  std::string_view if_absent = {};
};

constexpr std::array kByDeviceKind{
    Registration{Device::Kind::cpu, "cpu", cpu::backend},
    Registration{Device::Kind::cuda, "cuda", cuda::backend,
                 "this build has no CUDA back end; move them to the CPU, or build strew where nvcc "
                 "is installed"},
};

}  // namespace

const DeviceBackend& select_backend(Device device, Backend backend) {
  const auto entry = std::ranges::find(kByDeviceKind, device.kind, &Registration::kind);
  if (entry == kByDeviceKind.end()) fail_value("the tensors are on an unknown kind of device");
  const DeviceBackend* tuned = entry->find();
  if (tuned == nullptr) fail_value("the tensors are on ", device, ", but ", entry->if_absent);
  if (backend != Backend::reference) return *tuned;
  if (device.kind != Device::Kind::cpu) {
    fail_value("the tensors are on ", device, ", but the reference loop runs only on the CPU");
  }
  return *reference::backend();
}

const DeviceBackend& backend_for(std::initializer_list<View> tensors, const Options& options) {
  const Device device = tensors.begin()->device;
  for (const View& tensor : tensors) {
    if (tensor.device == device) continue;
    fail_value("the tensors are on both ", device, " and ", tensor.device, "; move one of them");
  }
  return select_backend(device, options.backend);
}

std::vector<std::string_view> backends() {
  std::vector<std::string_view> names;
  for (const Registration& entry : kByDeviceKind) {
    if (entry.find() != nullptr) names.push_back(entry.name);
  }
  names.emplace_back("reference");
  return names;
}

std::vector<std::string> cuda_devices() { return cuda::device_names(); }

std::string_view version() { return STREW_VERSION; }

}  // namespace strew
