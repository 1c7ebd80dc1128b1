#pragma once

#include <string>
#include <vector>

#include "backends/backend.hpp"

namespace strew::cuda {

/// Null in a build without CUDA.
const DeviceBackend* backend();

/// By device id. Empty where there is no driver.
std::vector<std::string> device_names();

}  // namespace strew::cuda
