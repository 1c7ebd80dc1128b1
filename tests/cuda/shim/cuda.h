#pragma once

#include <cstdint>

// As much of CUDA's driver interface as the back end calls.
// NOLINTBEGIN(readability-identifier-naming)

enum CUresult { CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE };
enum CUpointer_attribute { CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL };

using CUcontext = struct EmulatedDevice*;
using CUdeviceptr = std::uintptr_t;

CUresult cuCtxGetCurrent(CUcontext* context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr memory);

// NOLINTEND(readability-identifier-naming)
