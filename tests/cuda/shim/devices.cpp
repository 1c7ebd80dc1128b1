#include <string_view>

#include "cuda.h"
#include "emulator.hpp"
#include "state.hpp"

// The GPUs, and the context that each thread has.

struct EmulatedDevice {
  bool has_context = false;
};

using emulator::give;

namespace {

constexpr int kDevices = 2;

EmulatedDevice devices[kDevices];
thread_local EmulatedDevice* bound = nullptr;

}  // namespace

namespace emulator {

int current_device() {
  if (bound == nullptr) cudaSetDevice(0);
  return static_cast<int>(bound - devices);
}

bool& has_context(int device) { return devices[device].has_context; }

}  // namespace emulator

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle:
      return "the stream or event is another device's";
    case cudaErrorNoKernelImageForDevice:
      return "no kernel image for this device";
    default:
      return error >= cudaErrorStreamCaptureUnsupported ? "against the rules of capture"
                                                        : "emulated failure";
  }
}

cudaError_t cudaGetDeviceCount(int* count) { return give(count, kDevices); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  return give(properties, {"emulated GPU"});
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  return give(value, emulator::machine.has_memory_pools ? 1 : 0);
}

cudaError_t cudaGetDevice(int* device) {
  return give(device, bound == nullptr ? 0 : emulator::current_device());
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  bound = &devices[device];
  bound->has_context = true;
  return cudaSuccess;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = bound;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  bound = context;
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/) {
  const auto found = [&](auto* entry) { return give(function, reinterpret_cast<void*>(entry)); };
  const std::string_view wanted = name;
  if (wanted == "cuCtxGetCurrent") return found(cuCtxGetCurrent);
  if (wanted == "cuCtxSetCurrent") return found(cuCtxSetCurrent);
  return wanted == "cuPointerGetAttribute" ? found(cuPointerGetAttribute) : cudaErrorInvalidValue;
}
