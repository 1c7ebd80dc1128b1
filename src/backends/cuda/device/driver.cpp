#include "backends/cuda/device/driver.hpp"

#include <cuda.h>

#include "backends/cuda/device/runtime.hpp"
#include "strew/error.hpp"

namespace strew::cuda {
namespace {

template <class Function>
Function* find_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned kAsInCuda12 = 12000;
  const cudaError_t result =
      cudaGetDriverEntryPointByVersion(name, &function, kAsInCuda12, cudaEnableDefault);
#else
  const cudaError_t result = cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  expect_success(result, "reach the tensors' GPU");
  return reinterpret_cast<Function*>(function);
}

struct Driver {
  decltype(cuCtxGetCurrent)* get_context = nullptr;
  decltype(cuCtxSetCurrent)* set_context = nullptr;
  decltype(cuPointerGetAttribute)* get_attribute = nullptr;
};

const Driver& driver() {
  static const Driver functions = [] {
    int count = 0;
    expect_success(cudaGetDeviceCount(&count), "reach the tensors' GPU");  // starts the driver
    return Driver{find_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent"),
                  find_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent"),
                  find_function<decltype(cuPointerGetAttribute)>("cuPointerGetAttribute")};
  }();
  return functions;
}

}  // namespace

void* current_context() {
  CUcontext context = nullptr;
  driver().get_context(&context);
  return context;
}

void restore_context(void* context) noexcept {
  driver().set_context(static_cast<CUcontext>(context));
}

std::optional<int> device_of_memory(const void* memory) {
  try {
    int device = 0;
    const CUresult result = driver().get_attribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                   reinterpret_cast<CUdeviceptr>(memory));
    return result == CUDA_SUCCESS ? std::optional(device) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace strew::cuda
