#pragma once

#include <cstdint>

#include "base/portable.hpp"
#include "strew/dtype.hpp"

namespace strew::cpu {

/// Calls `visit` with a value of the integer type that `dtype` names.
template <class Visit>
STREW_INLINE auto with_integer_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::int8:
      return visit(std::int8_t{});
    case DType::int16:
      return visit(std::int16_t{});
    case DType::int32:
      return visit(std::int32_t{});
    case DType::uint8:
      return visit(std::uint8_t{});
    case DType::uint16:
      return visit(std::uint16_t{});
    case DType::uint32:
      return visit(std::uint32_t{});
    case DType::uint64:
      return visit(std::uint64_t{});
    default:
      return visit(std::int64_t{});
  }
}

}  // namespace strew::cpu
