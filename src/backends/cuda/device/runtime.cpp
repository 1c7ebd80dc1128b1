#include "backends/cuda/device/runtime.hpp"

#include <map>
#include <memory>
#include <mutex>

#include "backends/cuda/device/driver.hpp"
#include "base/fail.hpp"
#include "strew/options.hpp"

namespace strew::cuda {
namespace {

// The device's default pool returns its memory at every synchronisation, and getting it again
// takes longer than most calls. This one keeps what a call may take by default.
cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const std::scoped_lock lock(mutex);
  if (const auto found = pools.find(device); found != pools.end()) return found->second;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  expect_success(cudaMemPoolCreate(&pool, &properties), "make a memory pool");
  std::uint64_t kept_bytes = kDefaultScratchLimit;
  expect_success(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
                 "set up a memory pool");
  return pools[device] = pool;
}

bool has_pools(int device) {
  int supported = 0;
  expect_success(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, device),
                 "describe a GPU");
  return supported != 0;
}

// It runs when a thread ends, whatever the others are doing.
struct Unpin {
  int device;

  void operator()(void* memory) const noexcept {
    try {
      const OnDevice current(device);
      cudaFreeHost(memory);
    } catch (
        ...) {  // NOLINT(bugprone-empty-catch): the process is ending, or the device has failed
    }
  }
};

}  // namespace

void expect_success(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // or CUB would report it again, in a later call
  if (result == cudaErrorMemoryAllocation) {
    throw Error(ErrorKind::memory, concat("could not ", action, ": the GPU is out of memory"));
  }
  const bool absent = result == cudaErrorInsufficientDriver || result == cudaErrorNoDevice;
  throw Error(
      ErrorKind::device,
      concat("could not ", action, ": ",
             absent ? "this machine has no GPU with a driver for this build; CUDA says: " : "",
             cudaGetErrorString(result)));
}

OnDevice::Switch::Switch(int device) : previous_(current_context()) {
  int current = -1;
  if (previous_ != nullptr) expect_success(cudaGetDevice(&current), "reach the tensors' GPU");
  if (current == device) return;
  expect_success(cudaSetDevice(device), "reach the tensors' GPU");
  has_switched_ = true;
}

OnDevice::Switch::~Switch() {
  if (has_switched_) restore_context(previous_);
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  expect_success(cudaStreamIsCapturing(stream, &status), "use the stream");
  return status != cudaStreamCaptureStatusNone;
}

void wait_for(cudaStream_t stream) {
  expect_success(cudaStreamSynchronize(stream), "finish the stream's work");
}

void expect_to_wait(cudaStream_t stream, std::string_view cause, std::string_view advice) {
  if (!is_capturing(stream)) return;
  fail_value(cause, " means waiting for the GPU, which a stream that is being captured cannot do; ",
             advice);
}

void download(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  expect_success(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream),
                 "read from the GPU");
  wait_for(stream);
}

void copy_on_device(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  expect_success(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream),
                 "copy on the GPU");
}

void clear(void* memory, std::size_t bytes, cudaStream_t stream) {
  expect_success(cudaMemsetAsync(memory, 0, bytes, stream), "clear the workspace");
}

std::int32_t* host_word() {
  thread_local std::unique_ptr<void, Unpin> word;
  if (!word) {
    expect_success(cudaGetDevice(&word.get_deleter().device), "reach the tensors' GPU");
    void* memory = nullptr;
    expect_success(
        cudaHostAlloc(&memory, sizeof(std::int32_t), cudaHostAllocPortable | cudaHostAllocMapped),
        "pin a word of host memory");
    word.reset(memory);
  }
  return static_cast<std::int32_t*>(word.get());
}

std::byte* allocate_on(int device, std::size_t bytes, cudaStream_t stream) {
  const OnDevice current(device);
  void* memory = nullptr;
  cudaError_t result = cudaSuccess;
  if (!has_pools(device)) {
    expect_to_wait(stream, "releasing a workspace on a GPU without memory pools", "lend one");
    result = cudaMalloc(&memory, bytes);
  } else if (is_capturing(stream)) {
    // A graph owns what is allocated in it, and no pool may be made while one is captured.
    result = cudaMallocAsync(&memory, bytes, stream);
  } else {
    result = cudaMallocFromPoolAsync(&memory, bytes, pool_of(device), stream);
  }
  expect_success(result, "allocate the workspace");
  return static_cast<std::byte*>(memory);
}

void release_on(int device, std::byte* memory, cudaStream_t stream) noexcept {
  try {
    const OnDevice current(device);
    if (has_pools(device)) {
      expect_success(cudaFreeAsync(memory, stream), "release the workspace");
    } else {
      wait_for(stream);
      expect_success(cudaFree(memory), "release the workspace");
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the device has failed, and the next call says so
  }
}

}  // namespace strew::cuda
