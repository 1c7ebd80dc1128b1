#pragma once

#include <span>

#include "strew/operator.hpp"

// Each system's rows of the operator table.

namespace strew::dialects {

std::span<const Operator> ascend_rows();
std::span<const Operator> jax_rows();
std::span<const Operator> numpy_rows();
std::span<const Operator> onnx_rows();
std::span<const Operator> stablehlo_rows();
std::span<const Operator> tenferro_rows();
std::span<const Operator> tensorflow_rows();
std::span<const Operator> torch_rows();
std::span<const Operator> torch_scatter_rows();

}  // namespace strew::dialects
