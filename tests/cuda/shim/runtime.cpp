#include <malloc.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "emulator.hpp"

struct EmulatedGraph {
  std::vector<std::function<void()>> work;
};

struct EmulatedStream {
  EmulatedGraph pending;
  EmulatedGraph* capture = nullptr;
  unsigned long long id = ++count;

  static inline unsigned long long count = 0;

  void finish() {
    for (const auto& work : std::exchange(pending.work, {})) work();
  }
};

struct EmulatedEvent {
  EmulatedStream* stream = nullptr;
  std::shared_ptr<bool> has_happened = std::make_shared<bool>(true);
};

namespace {

constexpr std::size_t kDeviceBytes = std::size_t{1} << 30;
constexpr std::size_t kAllocationAlignment = 256;
constexpr unsigned kLargestBlock = 1024;
constexpr int kRubbish = 0xA5;

EmulatedStream& stream_at(cudaStream_t stream) {
  static EmulatedStream default_stream;
  return stream != nullptr ? *stream : default_stream;
}

int open_captures = 0;
bool is_capture_spoiled = false;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

// For the calls that CUDA holds to be unsafe while any thread captures.
bool spoils_a_capture() {
  const bool spoils = open_captures > 0 && capture_mode != cudaStreamCaptureModeRelaxed;
  is_capture_spoiled = is_capture_spoiled || spoils;
  return spoils;
}

template <class T>
cudaError_t give(T* result, T value) {
  *result = value;
  return cudaSuccess;
}

}  // namespace

namespace emulator {

void enqueue(cudaStream_t stream, std::function<void()> work) {
  EmulatedStream& state = stream_at(stream);
  (state.capture != nullptr ? *state.capture : state.pending).work.push_back(std::move(work));
}

cudaError_t launch(unsigned blocks, unsigned threads, cudaStream_t stream,
                   std::function<void()> thread) {
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kLargestBlock) {
    return cudaErrorInvalidConfiguration;
  }
  log().grids.push_back(blocks);
  enqueue(stream, [=, thread = std::move(thread)] { run_grid(blocks, threads, thread); });
  return cudaSuccess;
}

Log& log() {
  static Log entries;
  return entries;
}

}  // namespace emulator

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorInvalidDevice ? "invalid device ordinal" : "emulated failure";
}

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  return give(properties, {"emulated GPU"});
}

cudaError_t cudaGetDevice(int* device) { return give(device, 0); }

cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return give(stream, new EmulatedStream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const cudaError_t result = cudaStreamSynchronize(stream);
  delete stream;
  return result;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  EmulatedStream& state = stream_at(stream);
  if (state.capture != nullptr) return cudaErrorStreamCaptureUnsupported;
  ++emulator::log().waits;
  state.finish();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return give(status, stream_at(stream).capture != nullptr ? cudaStreamCaptureStatusActive
                                                           : cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  ++open_captures;
  return give(&stream_at(stream).capture, new EmulatedGraph);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  --open_captures;
  *graph = std::exchange(stream_at(stream).capture, nullptr);
  return std::exchange(is_capture_spoiled, false) ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return give(id, stream_at(stream).id);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  emulator::enqueue(stream, [awaited = *event] {
    if (!*awaited.has_happened) awaited.stream->finish();
  });
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return give(event, new EmulatedEvent);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {&stream_at(stream), std::make_shared<bool>(false)};
  emulator::enqueue(stream, [has_happened = event->has_happened] { *has_happened = true; });
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
  return *event->has_happened ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph) {
  return give(executable, new EmulatedGraph(*graph));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& work : executable->work) emulator::enqueue(stream, work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  ++emulator::log().allocations;
  if (bytes > kDeviceBytes || posix_memalign(memory, kAllocationAlignment, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  std::memset(*memory, kRubbish, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  if (memory != nullptr) std::memset(memory, kRubbish, malloc_usable_size(memory));
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return spoils_a_capture() ? cudaErrorStreamCaptureUnsupported : cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeHost(void* memory) {
  return spoils_a_capture() ? cudaErrorStreamCaptureUnsupported : cudaFree(memory);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* /*properties*/) {
  return spoils_a_capture() ? cudaErrorStreamCaptureUnsupported : give<void*>(pool, nullptr);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return cudaSuccess;
}

// A graph's memory must last for every launch, so it stays with the graph.
cudaError_t cudaMallocAsync(void** memory, std::size_t bytes, cudaStream_t stream) {
  const cudaError_t result = cudaMalloc(memory, bytes);
  if (result == cudaSuccess) {
    emulator::enqueue(stream, [owner = std::shared_ptr<void>(*memory, cudaFree)] {});
  }
  return result;
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t /*pool*/,
                                    cudaStream_t /*stream*/) {
  return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  if (stream_at(stream).capture == nullptr) emulator::enqueue(stream, [=] { cudaFree(memory); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  emulator::enqueue(stream, [=] { std::memset(memory, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}
