#include "host.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <string_view>

#include "base/fail.hpp"
#include "strew/runtime.hpp"

namespace strew::python::xla {
namespace {

// The most that XLA's allocator promises.
constexpr std::size_t kScratchAlignment = 16;

std::atomic<std::int64_t> tasks_scheduled{0};

template <class Arguments>
Arguments arguments_for(const XLA_FFI_CallFrame& frame) {
  Arguments arguments{};
  arguments.struct_size = sizeof(Arguments);
  arguments.ctx = frame.ctx;
  return arguments;
}

// Releases `error`, if there is one. The function that reads it has changed its name over time.
bool succeeded(const XLA_FFI_CallFrame& frame, XLA_FFI_Error* error) noexcept {
  if (error == nullptr) return true;
  XLA_FFI_Error_Destroy_Args destroy{sizeof(destroy), nullptr, error};
  frame.api->XLA_FFI_Error_Destroy(&destroy);
  return false;
}

void expect_success(const XLA_FFI_CallFrame& frame, XLA_FFI_Error* error, std::string_view action) {
  if (!succeeded(frame, error)) throw Error(ErrorKind::device, concat("XLA could not ", action));
}

// The caller may itself be one of XLA's threads, and all the others may be callers too. So the
// caller works through the tasks, and waits only for those that another thread has begun. A thread
// that starts after the loop has ended finds none left.
struct Loop {
  Loop(int tasks, Executor::Task body, void* state) : count(tasks), task(body), context(state) {}

  void work() {
    for (int index = next++; index < count; index = next++) {
      task(context, index);
      if (++finished == count) finished.notify_one();
    }
  }

  void wait() const {
    for (int seen = finished; seen < count; seen = finished) finished.wait(seen);
  }

  const int count;
  const Executor::Task task;
  void* const context;
  std::atomic<int> next{0};
  std::atomic<int> finished{0};
};

using Share = std::shared_ptr<Loop>;

void schedule_helper(const XLA_FFI_CallFrame& frame, const Share& loop) {
  auto helper = arguments_for<XLA_FFI_ThreadPool_Schedule_Args>(frame);
  helper.data = new Share(loop);
  helper.task = [](void* data) { (*std::unique_ptr<Share>(static_cast<Share*>(data)))->work(); };
  if (succeeded(frame, frame.api->XLA_FFI_ThreadPool_Schedule(&helper))) {
    ++tasks_scheduled;
  } else {
    delete static_cast<Share*>(helper.data);
  }
}

}  // namespace

int Threads::concurrency() const {
  std::int64_t threads = 1;
  auto query = arguments_for<XLA_FFI_ThreadPool_NumThreads_Args>(frame_);
  query.num_threads = &threads;
  if (!succeeded(frame_, frame_.api->XLA_FFI_ThreadPool_NumThreads(&query))) return 1;
  return static_cast<int>(std::clamp<std::int64_t>(threads, 1, get_num_threads()));
}

void Threads::parallel_for(int count, Task task, void* context) noexcept {
  Share loop;
  try {
    loop = std::make_shared<Loop>(count, task, context);
    for (int helper = 1; helper < count; ++helper) schedule_helper(frame_, loop);
  } catch (const std::bad_alloc&) {
    if (!loop) return Loop(count, task, context).work();
  }
  loop->work();
  loop->wait();
}

std::int64_t Threads::scheduled() { return tasks_scheduled; }

Scratch::Scratch(const XLA_FFI_CallFrame& frame, std::size_t bytes) : frame_(frame) {
  if (bytes == 0) return;
  auto request = arguments_for<XLA_FFI_DeviceMemory_Allocate_Args>(frame);
  request.size = bytes;
  request.alignment = kScratchAlignment;
  if (!succeeded(frame, frame.api->XLA_FFI_DeviceMemory_Allocate(&request))) {
    throw Error(ErrorKind::memory, concat("XLA could not lend a workspace of ", bytes, " bytes"));
  }
  memory_ = {static_cast<std::byte*>(request.data), bytes};
}

Scratch::~Scratch() {
  if (memory_.empty()) return;
  auto request = arguments_for<XLA_FFI_DeviceMemory_Free_Args>(frame_);
  request.size = memory_.size();
  request.data = memory_.data();
  succeeded(frame_, frame_.api->XLA_FFI_DeviceMemory_Free(&request));
}

void* stream_of(const XLA_FFI_CallFrame& frame) {
  auto query = arguments_for<XLA_FFI_Stream_Get_Args>(frame);
  expect_success(frame, frame.api->XLA_FFI_Stream_Get(&query), "name its stream");
  return query.stream;
}

Device gpu_of(const XLA_FFI_CallFrame& frame) {
  auto query = arguments_for<XLA_FFI_DeviceOrdinal_Get_Args>(frame);
  expect_success(frame, frame.api->XLA_FFI_DeviceOrdinal_Get(&query), "name its GPU");
  return {Device::Kind::cuda, query.device_ordinal};
}

}  // namespace strew::python::xla
