#include "backends/cuda/interop.hpp"

#include <algorithm>
#include <memory>
#include <type_traits>

#include "backends/cuda/device/driver.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/kernels/upload.hpp"
#include "backends/cuda/pipeline/run_context.hpp"
#include "base/layout.hpp"

namespace strew::cuda {
namespace {

// Beyond this, a copy from pageable memory is quicker than launches, though it may wait.
constexpr std::int64_t kMostBytesInLaunches = 1 << 16;

}  // namespace

int device_of_managed(const void* memory, int fallback) {
  return device_of_memory(memory).value_or(fallback);
}

void upload(const MutableView& to, const View& from, void* stream) {
  if (to.shape.contains(0)) return;
  const OnDevice current(to.device.id);
  auto* queue = static_cast<cudaStream_t>(stream);
  const std::int64_t bytes = byte_count(to);
  if (std::ranges::all_of(from.strides, [](std::int64_t stride) { return stride == 0; })) {
    fill_tensor(to, Scalar(to.dtype, from.data), {queue, nullptr});
  } else if (bytes <= kMostBytesInLaunches || is_capturing(queue)) {
    upload_in_launches(static_cast<std::byte*>(to.data), bytes_of(from), bytes, queue);
  } else {
    expect_success(cudaMemcpyAsync(to.data, from.data, bytes, cudaMemcpyHostToDevice, queue),
                   "copy to the GPU");
  }
}

void finish(Device device, void* stream) {
  const OnDevice current(device.id);
  auto* queue = static_cast<cudaStream_t>(stream);
  if (!is_capturing(queue)) wait_for(queue);
}

void follow(Device device, void* stream, void* follower) {
  const OnDevice current(device.id);
  auto* queue = static_cast<cudaStream_t>(stream);
  if (is_capturing(queue)) return;
  cudaEvent_t event = nullptr;
  expect_success(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
  const std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, decltype(&cudaEventDestroy)> owner(
      event, cudaEventDestroy);
  expect_success(cudaEventRecord(event, queue), "record an event");
  expect_success(cudaStreamWaitEvent(static_cast<cudaStream_t>(follower), event, 0),
                 "follow an event");
}

}  // namespace strew::cuda
