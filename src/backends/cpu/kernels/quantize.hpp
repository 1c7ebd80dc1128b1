#pragma once

#include <cstddef>
#include <cstdint>

#include "strew/dtype.hpp"

// Kernels that apply `spec/quantization.hpp` to contiguous elements.

namespace strew::cpu {

/// One float32 for each element of a row, or one for them all.
struct RowOperand {
  const std::byte* first;
  bool varies;
};

struct QuantizedRow {
  std::byte* codes;
  std::byte* reals;
  RowOperand scale;
  RowOperand zero_point;
  std::int64_t count;
  /// As many codes that a later call will take, to prefetch.
  const std::byte* later_codes;
};

using QuantizeKernel = void (*)(const QuantizedRow& row);

/// Gives the kernel that writes `codes`, or else `reals`, which are float32 or a 16-bit float.
using FindQuantizeKernel = QuantizeKernel (*)(bool writes_codes, DType codes, DType reals);

namespace baseline {
QuantizeKernel find_quantize_kernel(bool writes_codes, DType codes, DType reals);
}
namespace avx2 {
QuantizeKernel find_quantize_kernel(bool writes_codes, DType codes, DType reals);
}
namespace avx512 {
QuantizeKernel find_quantize_kernel(bool writes_codes, DType codes, DType reals);
}

}  // namespace strew::cpu
