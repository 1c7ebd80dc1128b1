#pragma once

#include <cstdint>
#include <string_view>

#include "backends/cuda/kernels/elementwise.hpp"
#include "strew/view.hpp"

// CSR pointers, along the last axis of a tensor on the current device.

namespace strew::cuda {

Pointers pointers_of(const View& pointers, std::int64_t extent);

/// Sets the queue's status word unless each line ascends within 0 to `extent`. Without such a word
/// it waits, and throws `Error`.
void refuse_bad_pointers(const View& pointers, std::int64_t extent, std::string_view name,
                         Queue queue);

/// As `DeviceBackend::expand_pointers`.
void expand_pointers(const MutableView& ids, const View& pointers, std::string_view name,
                     Queue queue);

}  // namespace strew::cuda
