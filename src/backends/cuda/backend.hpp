#pragma once

#include <string>
#include <vector>

#include "backends/backend.hpp"

namespace strew {
class Accelerator;
}

namespace strew::cuda {

/// Both are null in a build without CUDA.
const BackendEntry* backend();
const Accelerator* accelerator();

/// By device id. Empty where there is no driver.
std::vector<std::string> device_names();

}  // namespace strew::cuda
