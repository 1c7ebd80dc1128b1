#pragma once

#include "backends/cpu/kernels/kernels.hpp"

namespace strew::cpu::STREW_ISA {

/// `apply` and `finish`, for an exact sum of reals.
FoldKernels exact_kernels(DType element);

}  // namespace strew::cpu::STREW_ISA
