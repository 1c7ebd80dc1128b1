#include "backends/cuda/backend.hpp"

// The whole layer in a build without CUDA.

namespace strew::cuda {

const DeviceBackend* backend() { return nullptr; }

std::vector<std::string> device_names() { return {}; }

}  // namespace strew::cuda
