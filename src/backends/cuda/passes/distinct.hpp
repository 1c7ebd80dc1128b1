#pragma once

#include <cuda_runtime_api.h>

#include <optional>

#include "backends/backend.hpp"

// As in `DeviceBackend`, with the ids' device current.

namespace strew::cuda {

std::optional<std::uint64_t> largest_id(const View& ids, cudaStream_t stream);

std::optional<DistinctIds> find_distinct(const View& ids, const IdRule& rule, cudaStream_t stream);

}  // namespace strew::cuda
