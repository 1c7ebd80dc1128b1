#include "base/constants.hpp"

#include <bit>
#include <cstdint>

#include "base/formats.hpp"

namespace strew {
namespace {

// Numbers are little-endian, so each also stands for the narrower integers, or for a complex
// number.
struct Elements {
  Bytes16 zero{};
  Bytes16 integer_one{1, 0};
  Bytes16 float16_one{0x3C00, 0};
  Bytes16 bfloat16_one{0x3F80, 0};
  Bytes16 float32_one{std::bit_cast<std::uint32_t>(1.0F), 0};
  Bytes16 float64_one{std::bit_cast<std::uint64_t>(1.0), 0};
};

constexpr Elements kElements;

const Bytes16& one_of(DType dtype) {
  if (dtype == DType::float16) return kElements.float16_one;
  if (dtype == DType::bfloat16) return kElements.bfloat16_one;
  if (dtype == DType::float32 || dtype == DType::complex64) return kElements.float32_one;
  if (dtype == DType::float64 || dtype == DType::complex128) return kElements.float64_one;
  return kOpaque.contains(dtype) ? kElements.zero : kElements.integer_one;
}

View repeated(const Bytes16& element, DType dtype, const Dims& shape, Device device) {
  return {&element, dtype, shape, Dims::filled(shape.size(), 0), device};
}

}  // namespace

View zeros(DType dtype, const Dims& shape, Device device) {
  return repeated(kElements.zero, dtype, shape, device);
}

View ones(DType dtype, const Dims& shape, Device device) {
  return repeated(one_of(dtype), dtype, shape, device);
}

bool is_host_constant(const View& view) {
  return view.data == &kElements.zero || view.data == &one_of(view.dtype);
}

}  // namespace strew
