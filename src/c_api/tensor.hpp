#pragma once

#include <string_view>

#include "strew/strew.h"
#include "strew/view.hpp"

namespace strew::c_api {

/// Marks a plan's index, whose `data` is then the `strew_plan`. DLPack has no such device type.
inline constexpr strew_device_type kPlanDevice = 0x706c616e;

/// Shape inference takes tensors that have no memory yet.
enum class Addresses { needed, ignored };

MutableView to_view(const strew_tensor* tensor, std::string_view name,
                    Addresses addresses = Addresses::needed);

strew_dtype to_c_dtype(DType dtype);

Dims to_dims(const strew_list& list, std::string_view name);
Dims to_dims(const strew_shape* shape, std::string_view name);
strew_shape to_shape(const Dims& dims);

}  // namespace strew::c_api
