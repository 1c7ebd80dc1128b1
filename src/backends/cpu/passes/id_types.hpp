#pragma once

#include <cstdint>
#include <type_traits>

#include "strew/dtype.hpp"

namespace strew::cpu {

/// Calls `visit` with a value of the integer type that `dtype` names.
template <class Visit>
auto with_id_type(DType dtype, Visit visit) {
  const auto of_width = [&]<class Signed>(Signed type) {
    return kSigned.contains(dtype) ? visit(type) : visit(std::make_unsigned_t<Signed>{});
  };
  if (size_of(dtype) == 1) return of_width(std::int8_t{});
  if (size_of(dtype) == 2) return of_width(std::int16_t{});
  return size_of(dtype) == 4 ? of_width(std::int32_t{}) : of_width(std::int64_t{});
}

}  // namespace strew::cpu
