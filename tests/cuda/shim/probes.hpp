#pragma once

#include <cstdint>

namespace emulator {

/// A faulty kernel for the emulator's own tests. Each block reports a byte of shared memory that it
/// has not written yet, and then zeroes it.
void forgetful_kernel(std::uint8_t* seen);

}  // namespace emulator
