#include "base/scalars.hpp"

#include <array>
#include <cstdint>
#include <limits>

#include "base/fail.hpp"
#include "base/float_mode.hpp"

namespace strew {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Integers are little-endian, so a narrow one is the start of a wide one.
template <class T>
Scalar scalar_from(DType dtype, T element) {
  std::array<std::byte, 16> bytes{};
  write_at(bytes.data(), element);
  return {dtype, bytes.data()};
}

std::uint64_t sign_bit(DType dtype) { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }

}  // namespace

Scalar scalar_of(DType dtype, double value) {
  const DefaultFloatMode mode;
  // Volatile, or the compiler may round before the mode is set.
  const volatile double held = value;
  switch (dtype) {
    case DType::float16:
      return scalar_from(dtype, convert<Half>(held));
    case DType::bfloat16:
      return scalar_from(dtype, convert<BFloat16>(held));
    case DType::float32:
    case DType::complex64:
      return scalar_from(dtype, convert<float>(held));
    case DType::float64:
    case DType::complex128:
      return scalar_from(dtype, value);
    default:
      if (kOpaque.contains(dtype) && value != 0) fail_type(dtype, " has no arithmetic");
      return scalar_from(dtype, static_cast<Int128>(value));
  }
}

Scalar highest_of(DType dtype) {
  if (dtype == DType::boolean) return Scalar(true);
  if (!kFloats.contains(dtype)) {
    return scalar_from(dtype, kSigned.contains(dtype) ? sign_bit(dtype) - 1 : ~std::uint64_t{0});
  }
  const Scalar infinity = scalar_of(dtype, kInfinity);
  return scalar_from(dtype, read_as<std::uint64_t>(infinity.bytes.data()) - 1);
}

Scalar lowest_of(DType dtype) {
  if (!kFloats.contains(dtype)) {
    return scalar_from(dtype, kSigned.contains(dtype) ? sign_bit(dtype) : 0);
  }
  return scalar_from(dtype,
                     read_as<std::uint64_t>(highest_of(dtype).bytes.data()) | sign_bit(dtype));
}

Scalar nan_of(DType dtype) {
  if (dtype == DType::time64) return scalar_from(dtype, kNotATime);
  if (size_of(dtype) == 1) return scalar_from(dtype, std::uint8_t{0x7F});
  return scalar_of(dtype, std::numeric_limits<double>::quiet_NaN());
}

Scalar identity_of(Op op, DType dtype) {
  if (dtype == DType::time64)
    return scalar_from(dtype, op == Op::min ? kNotATime - 1 : kNotATime + 1);
  if (op == Op::add || op == Op::mul) return scalar_of(dtype, op == Op::mul ? 1 : 0);
  if (kFloats.contains(dtype)) return scalar_of(dtype, op == Op::min ? kInfinity : -kInfinity);
  return op == Op::min ? highest_of(dtype) : lowest_of(dtype);
}

Scalar empty_result_of(Op op, DType dtype) {
  if (dtype == DType::time64) return nan_of(dtype);
  if (kOpaque.contains(dtype)) return scalar_of(dtype, 0);  // the op is refused later, by name
  if (op == Op::argmin || op == Op::argmax) return scalar_of(dtype, -1);
  if (op == Op::logsumexp && kFloats.contains(dtype)) return scalar_of(dtype, -kInfinity);
  if (op == Op::bit_and && kIntegers.contains(dtype)) return scalar_from(dtype, ~std::uint64_t{0});
  return scalar_of(dtype, op == Op::mul || op == Op::bit_and ? 1 : 0);
}

double to_double(const Scalar& scalar) {
  const DefaultFloatMode mode;
  const std::byte* bytes = scalar.bytes.data();
  // Volatile, or the compiler may convert after the mode is restored.
  const volatile double held = with_float(
      scalar.dtype, [bytes]<class T>(T /*type*/) { return convert<double>(read_as<T>(bytes)); });
  return held;
}

}  // namespace strew
