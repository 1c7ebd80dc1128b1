#include "backends/cuda/device/kept_memory.hpp"

#include <map>
#include <mutex>

#include "backends/cuda/device/runtime.hpp"
#include "base/arena.hpp"

namespace strew::cuda {
namespace {

// Events mark the uses, because a caller's stream may be gone by the time that the memory is.
class Kept final : public KeptMemory {
 public:
  Kept(int device, std::size_t bytes, cudaStream_t stream)
      : device_(device), memory_(allocate_on(device, bytes + Arena::kAlignment, stream)) {}
  Kept(const Kept&) = delete;
  Kept& operator=(const Kept&) = delete;

  ~Kept() override {
    try {
      release();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the next call reports a failed device
    }
  }

  [[nodiscard]] std::byte* data() const override { return Arena::align(memory_); }

  void note_use(void* handle) const override {
    const OnDevice current(device_);
    auto* stream = static_cast<cudaStream_t>(handle);
    if (is_capturing(stream)) return;
    unsigned long long id = 0;  // which, unlike a handle, is never used again
    expect_success(cudaStreamGetId(stream, &id), "use the stream");
    const std::scoped_lock lock(mutex_);
    auto use = last_uses_.find(id);
    if (use == last_uses_.end()) {
      if (last_uses_.size() >= kStreamsWorthPruning) forget_finished();
      cudaEvent_t event = nullptr;
      expect_success(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
      use = last_uses_.emplace(id, event).first;
    }
    expect_success(cudaEventRecord(use->second, stream), "record an event");
  }

 private:
  static constexpr std::size_t kStreamsWorthPruning = 16;

  void forget_finished() const {
    std::erase_if(last_uses_, [](const auto& use) {
      return cudaEventQuery(use.second) == cudaSuccess &&
             cudaEventDestroy(use.second) == cudaSuccess;
    });
    cudaGetLastError();  // "not ready" is no failure
  }

  // On a stream of its own, so that nobody's work waits for anybody else's.
  void release() {
    const OnDevice current(device_);
    cudaStream_t stream = nullptr;
    expect_success(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
    for (const auto& [id, event] : last_uses_) {
      expect_success(cudaStreamWaitEvent(stream, event, 0), "follow an event");
      cudaEventDestroy(event);
    }
    release_on(device_, memory_, stream);
    cudaStreamDestroy(stream);
  }

  int device_;
  std::byte* memory_;
  mutable std::mutex mutex_;
  /// By stream id.
  mutable std::map<unsigned long long, cudaEvent_t> last_uses_;
};

}  // namespace

std::shared_ptr<KeptMemory> keep_memory(int device, std::size_t bytes, cudaStream_t stream) {
  const OnDevice current(device);
  expect_to_wait(stream, "making a plan", "make it beforehand");
  auto memory = std::make_shared<Kept>(device, bytes, stream);
  memory->note_use(stream);
  return memory;
}

}  // namespace strew::cuda
