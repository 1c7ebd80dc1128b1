#include <nanobind/nanobind.h>

#include <cstdint>
#include <memory>
#include <stdexcept>

#include "emulator.hpp"

// The emulator as a second Python module, in the same library as the `strew._core` that runs on it.
// Handles and addresses are integers.

namespace {

namespace nb = nanobind;
using Handle = std::uintptr_t;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

cudaStream_t stream_at(Handle stream) { return reinterpret_cast<cudaStream_t>(stream); }
Handle handle_of(void* object) { return reinterpret_cast<Handle>(object); }

Handle new_stream(bool is_blocking) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, is_blocking ? 0 : cudaStreamNonBlocking));
  return handle_of(stream);
}

void follow(Handle stream, Handle follower) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaEventRecord(event, stream_at(stream)));
  check(cudaStreamWaitEvent(stream_at(follower), event, 0));
  check(cudaEventDestroy(event));
}

// As a framework's pool does, which has its memory already.
Handle allocate(std::size_t bytes, bool is_managed) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  void* memory = nullptr;
  cudaThreadExchangeStreamCaptureMode(&mode);
  const cudaError_t result =
      is_managed ? cudaMallocManaged(&memory, bytes) : cudaMalloc(&memory, bytes);
  cudaThreadExchangeStreamCaptureMode(&mode);
  --emulator::log().allocations;
  check(result);
  return handle_of(memory);
}

void enqueue(Handle stream, const nb::callable& work) {
  // The stream may run, and drop the function, while strew has given up the GIL.
  const std::shared_ptr<nb::callable> held(new nb::callable(work), [](nb::callable* function) {
    const nb::gil_scoped_acquire gil;
    delete function;
  });
  check(emulator::enqueue(stream_at(stream), [held] {
    const nb::gil_scoped_acquire gil;
    (*held)();
  }));
}

Handle end_capture(Handle stream) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream_at(stream), &graph));
  return handle_of(graph);
}

}  // namespace

NB_MODULE(emulator, module) {  // NOLINT: the macro's own names and by-value parameter
  using emulator::Machine;
  nb::class_<Machine>(module, "Machine")
      .def_rw("is_prompt", &Machine::is_prompt)
      .def_rw("has_kernels", &Machine::has_kernels);
  module.attr("machine") = nb::cast(&emulator::machine, nb::rv_policy::reference);
  module.def("counts", [] {
    const emulator::Log& log = emulator::log();
    return nb::make_tuple(log.grids.size(), log.waits, log.allocations);
  });
  module.def("get_device", [] {
    int device = 0;
    check(cudaGetDevice(&device));
    return device;
  });
  module.def("set_device", [](int device) { check(cudaSetDevice(device)); });
  module.def("new_stream", new_stream);
  module.def("synchronize", [](Handle stream) { check(cudaStreamSynchronize(stream_at(stream))); });
  module.def("follow", follow);
  module.def("enqueue", enqueue);
  module.def("allocate", allocate);
  module.def("release", [](Handle memory, Handle stream) {
    check(cudaFreeAsync(reinterpret_cast<void*>(memory), stream_at(stream)));
  });
  module.def("begin_capture", [](Handle stream) {
    check(cudaStreamBeginCapture(stream_at(stream), cudaStreamCaptureModeGlobal));
  });
  module.def("end_capture", end_capture);
  module.def("launch_graph", [](Handle graph, Handle stream) {
    check(cudaGraphLaunch(reinterpret_cast<cudaGraph_t>(graph), stream_at(stream)));
  });
}
