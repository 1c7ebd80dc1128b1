#include "backends/cuda/device/driver.hpp"

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace strew::cuda {
namespace {

template <class Function>
bool find_function(const char* name, Function*& function) {
  auto** address = reinterpret_cast<void**>(&function);
#if CUDART_VERSION >= 12050
  constexpr unsigned kAsInCuda12 = 12000;
  return cudaGetDriverEntryPointByVersion(name, address, kAsInCuda12, cudaEnableDefault) ==
         cudaSuccess;
#else
  return cudaGetDriverEntryPoint(name, address, cudaEnableDefault) == cudaSuccess;
#endif
}

struct Driver {
  decltype(cuCtxGetCurrent)* get_context = nullptr;
  decltype(cuCtxSetCurrent)* set_context = nullptr;
  decltype(cuPointerGetAttribute)* get_attribute = nullptr;
};

std::optional<Driver> find_driver() {
  Driver found;
  int count = 0;
  // Counting the devices starts the driver.
  if (cudaGetDeviceCount(&count) == cudaSuccess &&
      find_function("cuCtxGetCurrent", found.get_context) &&
      find_function("cuCtxSetCurrent", found.set_context) &&
      find_function("cuPointerGetAttribute", found.get_attribute)) {
    return found;
  }
  cudaGetLastError();
  return std::nullopt;
}

const Driver* driver() {
  static const std::optional<Driver> functions = find_driver();
  return functions ? &*functions : nullptr;
}

}  // namespace

void* current_context() {
  CUcontext context = nullptr;
  if (const Driver* functions = driver()) functions->get_context(&context);
  return context;
}

void restore_context(void* context) noexcept {
  if (const Driver* functions = driver()) functions->set_context(static_cast<CUcontext>(context));
}

std::optional<int> device_of_memory(const void* memory) {
  const Driver* functions = driver();
  if (functions == nullptr) return std::nullopt;
  int device = 0;
  const CUresult result = functions->get_attribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                   reinterpret_cast<CUdeviceptr>(memory));
  return result == CUDA_SUCCESS ? std::optional(device) : std::nullopt;
}

}  // namespace strew::cuda
