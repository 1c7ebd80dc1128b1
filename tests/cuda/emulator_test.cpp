#include <algorithm>
#include <future>

#include "cuda_runtime.h"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "probes.hpp"

// Each of the emulator's checks catches the mistake that it is there for.

namespace strew::testing {
namespace {

template <class... Parameters, class... Arguments>
cudaError_t launch_one(void (*kernel)(Parameters...), unsigned blocks, cudaStream_t stream,
                       Arguments... arguments) {
  const cudaLaunchConfig_t config{dim3(blocks), dim3(2), stream};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

__global__ void copy_kernel(const int* from, int* to) {
  if (threadIdx.x == 0) *to = *from;
}

const Test kPoison("the_emulator_gives_each_block_rubbish_in_shared_memory", [] {
  std::uint8_t seen[3] = {};
  succeed(launch_one(emulator::forgetful_kernel, 3, nullptr, seen));
  succeed(cudaStreamSynchronize(nullptr));
  expect(std::ranges::count(seen, emulator::kRubbish) == 3);
  expect(emulator::shared_memory().size() > 1 << 16, "the real kernels' arrays lie elsewhere");
});

const Test kDevices("the_emulator_keeps_its_devices_apart", [] {
  const Stream first;
  const Memory memory = gpu_memory(sizeof(int));
  const int value = 7;
  first.upload(memory.get(), &value, sizeof(value));
  const auto* word = reinterpret_cast<const int*>(memory.get());
  for (const int device : {1, 0}) {
    succeed(cudaSetDevice(device));
    int seen = 0;
    succeed(launch_one(copy_kernel, 1, nullptr, word, &seen));
    succeed(cudaStreamSynchronize(nullptr));
    expect((seen == value) == (device == 0));
    expect((launch_one(copy_kernel, 1, first.get(), word, &seen) == cudaSuccess) == (device == 0));
    succeed(cudaStreamSynchronize(first.get()));
  }
});

const Test kContexts("the_emulator_makes_a_context_where_cuda_would", [] {
  emulator::has_context(0) = false;
  std::async(std::launch::async, [] { succeed(cudaStreamSynchronize(nullptr)); }).get();
  expect(emulator::has_context(0));
});

const Test kCaptureRules("the_emulator_spoils_a_capture_that_breaks_a_rule", [] {
  const Stream other;
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  succeed(cudaStreamCreateWithFlags(&stream, 0));
  succeed(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  succeed(cudaEventRecord(event, other.get()));
  int word = 0;
  void* memory = nullptr;
  const auto survives = [&](const std::function<cudaError_t()>& action) {
    cudaGraph_t graph = nullptr;
    succeed(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const bool is_allowed = action() == cudaSuccess;
    expect((cudaStreamEndCapture(stream, &graph) == cudaSuccess) == is_allowed);
    cudaGraphDestroy(graph);
    return is_allowed;
  };
  expect(survives([&] { return cudaMemsetAsync(&word, 0, sizeof(word), stream); }));
  expect(!survives([&] { return cudaMemsetAsync(&word, 0, sizeof(word), nullptr); }));
  expect(!survives([&] { return cudaStreamSynchronize(stream); }));
  expect(!survives([&] { return cudaStreamSynchronize(other.get()); }));
  expect(!survives([&] { return cudaStreamWaitEvent(stream, event, 0); }));
  expect(!survives([&] { return cudaEventQuery(event); }));
  expect(!survives([&] { return cudaMalloc(&memory, 1); }));
  cudaEventDestroy(event);
  cudaStreamDestroy(stream);
});

}  // namespace
}  // namespace strew::testing
