#pragma once

#include "strew/view.hpp"

// What the bindings need of a GPU beside running calls. All but the first throw `Error` in a build
// without CUDA. A stream is a `cudaStream_t` of that device.

namespace strew::cuda {

/// The GPU of managed memory, for which DLPack gives the id 0. `fallback` if CUDA does not know it.
int device_of_managed(const void* memory, int fallback);

/// Queues a copy of host memory, which may change as soon as this returns. `to` is row-major, and
/// `from` is either that too or one repeated element. A graph that captures it keeps the values.
void upload(const MutableView& to, const View& from, void* stream);

// These two do nothing while `stream` is being captured, when none of its work runs.

/// Returns once the work on `stream` is done.
void finish(Device device, void* stream);

/// Holds back what is queued on `follower` from now on until the work on `stream` is done.
void follow(Device device, void* stream, void* follower);

}  // namespace strew::cuda
