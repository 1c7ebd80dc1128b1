#pragma once

#include <string_view>

#include "c_api/tensor.hpp"
#include "strew/plan.hpp"
#include "strew/strew.h"

namespace strew::c_api {

/// The plan that `tensor` stands for, or null if it is an ordinary tensor.
const Plan* plan_in(const strew_tensor* tensor, std::string_view name);

/// `to_view`, for a tensor that may stand for a plan.
View to_index(const strew_tensor* tensor, std::string_view name,
              Addresses addresses = Addresses::needed);

}  // namespace strew::c_api
