#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "emulator.hpp"
#include "state.hpp"

// Streams, events, launches and graphs.

struct EmulatedGraph {
  std::vector<std::function<void()>> work;
  bool is_spoiled = false;
};

struct EmulatedStream {
  int device;
  /// Whether the default stream waits for it.
  bool is_blocking = false;
  std::deque<std::function<void()>> pending = {};
  EmulatedGraph* capture = nullptr;
  unsigned long long id = ++count;

  static inline unsigned long long count = 0;

  void run_until(const bool& is_done) {
    while (!is_done && !pending.empty()) {
      const auto work = std::move(pending.front());
      pending.pop_front();
      work();
    }
  }
};

struct EmulatedEvent {
  int device;
  EmulatedStream* stream = nullptr;
  const EmulatedGraph* capture = nullptr;
  std::shared_ptr<bool> has_happened = std::make_shared<bool>(true);
};

using emulator::current_device;
using emulator::give;
using emulator::spoils_a_capture;

namespace {

constexpr unsigned kLargestBlock = 1024;
// That of cudaStreamLegacy, by which DLPack names the default stream.
constexpr std::uintptr_t kLegacyHandle = 1;

std::set<EmulatedStream*> capturing;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

bool is_default(cudaStream_t stream) {
  return reinterpret_cast<std::uintptr_t>(stream) <= kLegacyHandle;
}

EmulatedStream& stream_at(cudaStream_t stream) {
  static auto& defaults = *new std::map<int, EmulatedStream>;
  const int device = current_device();
  if (!is_default(stream)) return *stream;
  if (!defaults.contains(device)) defaults.emplace(device, EmulatedStream{device});
  return defaults.at(device);
}

cudaError_t spoil(const EmulatedStream& stream, cudaError_t cause) {
  stream.capture->is_spoiled = true;
  return cause;
}

// The default stream would have to wait for a blocking one, which a capture cannot allow.
cudaError_t check_use(cudaStream_t stream) {
  if (!is_default(stream)) return cudaSuccess;
  for (const EmulatedStream* other : capturing) {
    if (other->is_blocking && other->device == current_device()) {
      return spoil(*other, cudaErrorStreamCaptureImplicit);
    }
  }
  return cudaSuccess;
}

}  // namespace

namespace emulator {

bool spoils_a_capture() {
  current_device();
  if (capture_mode == cudaStreamCaptureModeRelaxed) return false;
  for (const EmulatedStream* stream : capturing) stream->capture->is_spoiled = true;
  return !capturing.empty();
}

bool is_capturing(cudaStream_t stream) { return stream_at(stream).capture != nullptr; }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (const cudaError_t error = check_use(stream)) return error;
  EmulatedStream& state = stream_at(stream);
  if (state.capture != nullptr) {
    state.capture->work.push_back(std::move(work));
  } else {
    state.pending.push_back(std::move(work));
    if (machine.is_prompt) state.run_until(false);
  }
  return cudaSuccess;
}

cudaError_t launch(unsigned blocks, unsigned threads, cudaStream_t stream,
                   std::function<void()> thread) {
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > kLargestBlock) {
    return cudaErrorInvalidConfiguration;
  }
  if (!machine.has_kernels) return cudaErrorNoKernelImageForDevice;
  const int device = current_device();
  if (stream_at(stream).device != device) return cudaErrorInvalidResourceHandle;
  log().grids.push_back(blocks);
  return enqueue(stream, [=, thread = std::move(thread)] {
    run_on(device, [&] { run_grid(blocks, threads, thread); });
  });
}

Log& log() {
  static Log entries;
  return entries;
}

}  // namespace emulator

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return give(stream, new EmulatedStream{current_device(), flags != cudaStreamNonBlocking});
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  stream->run_until(false);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = check_use(stream)) return error;
  EmulatedStream& state = stream_at(stream);
  if (state.capture != nullptr) return spoil(state, cudaErrorStreamCaptureUnsupported);
  if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
  ++emulator::log().waits;
  state.run_until(false);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return give(status, emulator::is_capturing(stream) ? cudaStreamCaptureStatusActive
                                                     : cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (is_default(stream)) return cudaErrorStreamCaptureUnsupported;
  capturing.insert(stream);
  return give(&stream->capture, new EmulatedGraph);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  capturing.erase(stream);
  std::unique_ptr<EmulatedGraph> captured(std::exchange(stream->capture, nullptr));
  *graph = nullptr;
  return captured->is_spoiled ? cudaErrorStreamCaptureInvalidated : give(graph, captured.release());
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  const EmulatedStream& state = stream_at(stream);
  if (state.capture != nullptr) return spoil(state, cudaErrorStreamCaptureUnsupported);
  return give(id, state.id);
}

// CUDA lets a capture spread to another stream, which must then rejoin it. strew never does that,
// so here nothing may cross a capture's border in either direction.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const EmulatedStream& state = stream_at(stream);
  if (state.capture != event->capture) {
    return spoil(state.capture != nullptr ? state : *event->stream,
                 cudaErrorStreamCaptureIsolation);
  }
  if (state.capture != nullptr) return cudaSuccess;
  return emulator::enqueue(stream, [awaited = *event] {
    if (!*awaited.has_happened) awaited.stream->run_until(*awaited.has_happened);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  current_device();
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return give(event, new EmulatedEvent{current_device()});
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  EmulatedStream& state = stream_at(stream);
  if (state.device != event->device) return cudaErrorInvalidResourceHandle;
  *event = {state.device, &state, state.capture, std::make_shared<bool>(false)};
  return emulator::enqueue(stream, [has_happened = event->has_happened] { *has_happened = true; });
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
