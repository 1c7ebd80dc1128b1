#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

// The CUDA runtime, as the back end uses it.

namespace strew::cuda {

/// Throws `Error` unless `result` is success. `action` completes "could not ...".
void expect_success(cudaError_t result, const char* action);

/// While any thread captures a graph, CUDA refuses some calls even on other streams, and spoils the
/// capture. This allows them on the calling thread for as long as it lives.
class BesideAnyCapture {
 public:
  BesideAnyCapture() { cudaThreadExchangeStreamCaptureMode(&other_mode_); }
  BesideAnyCapture(const BesideAnyCapture&) = delete;
  BesideAnyCapture& operator=(const BesideAnyCapture&) = delete;
  ~BesideAnyCapture() { cudaThreadExchangeStreamCaptureMode(&other_mode_); }

 private:
  cudaStreamCaptureMode other_mode_ = cudaStreamCaptureModeRelaxed;
};

/// Makes a device current for as long as it lives. All work on a device is done under one.
class OnDevice {
 public:
  explicit OnDevice(int device) : switch_(device) {}

 private:
  // Leaves the thread with the context that it had, or with none. To set the device back instead
  // would make a context on GPU 0 for a thread that has never used it.
  class Switch {
   public:
    explicit Switch(int device);
    Switch(const Switch&) = delete;
    Switch& operator=(const Switch&) = delete;
    ~Switch();

   private:
    void* previous_;
    bool has_switched_ = false;
  };

  // In this order, since nearly any call of the runtime makes a context on the current device.
  Switch switch_;
  BesideAnyCapture relaxed_;
};

bool is_capturing(cudaStream_t stream);

void wait_for(cudaStream_t stream);

/// Throws `Error` if `stream` is being captured. `cause` says why the host must wait for it.
void expect_to_wait(cudaStream_t stream, std::string_view cause, std::string_view advice);

/// Copies to the host, and waits.
void download(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

void copy_on_device(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

void clear(void* memory, std::size_t bytes, cudaStream_t stream);

/// The calling thread's word of host memory that kernels on any device can write.
std::int32_t* host_word();

/// Memory that is ready in `stream`'s order. Neither function waits for the GPU, unless that has no
/// memory pools, as some virtual ones do not.
std::byte* allocate_on(int device, std::size_t bytes, cudaStream_t stream);
void release_on(int device, std::byte* memory, cudaStream_t stream) noexcept;

/// Such memory, for work on that one stream.
class StreamMemory {
 public:
  StreamMemory(int device, std::size_t bytes, cudaStream_t stream)
      : device_(device), stream_(stream), data_(allocate_on(device, bytes, stream)) {}
  StreamMemory(const StreamMemory&) = delete;
  StreamMemory& operator=(const StreamMemory&) = delete;
  ~StreamMemory() { release_on(device_, data_, stream_); }

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  int device_;
  cudaStream_t stream_;
  std::byte* data_;
};

}  // namespace strew::cuda
