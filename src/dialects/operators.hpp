#pragma once

#include <span>

#include "strew/operator.hpp"

// Each system's part of the operator table.

namespace strew::dialects {

std::span<const Operator> ascend_operators();
std::span<const Operator> ascend_torch_npu_operators();
std::span<const Operator> jax_operators();
std::span<const Operator> numpy_operators();
std::span<const Operator> onnx_operators();
std::span<const Operator> stablehlo_operators();
std::span<const Operator> tenferro_operators();
std::span<const Operator> tensorflow_operators();
std::span<const Operator> torch_operators();
std::span<const Operator> torch_scatter_operators();

}  // namespace strew::dialects
