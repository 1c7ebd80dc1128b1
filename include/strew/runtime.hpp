#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "strew/detail/export.hpp"

namespace strew {

STREW_API std::string_view version();

/// The default limit on a call's threads. It starts as `STREW_NUM_THREADS`, else
/// `OMP_NUM_THREADS`, else the number of cores that this process may use.
STREW_API int get_num_threads();
/// Throws `Error` unless `threads` is positive.
STREW_API void set_num_threads(int threads);

/// The back ends in this build.
STREW_API std::vector<std::string_view> backends();

/// The names of the GPUs, by `Device::id`. Empty without the CUDA back end, a driver or a GPU.
STREW_API std::vector<std::string> cuda_devices();

}  // namespace strew
