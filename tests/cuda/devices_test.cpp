#include <algorithm>
#include <future>
#include <numeric>

#include "backends/cuda/device/driver.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/interop.hpp"
#include "c_api/tensor.hpp"
#include "harness.hpp"
#include "on_gpu.hpp"
#include "strew/strew.hpp"

#ifdef STREW_EMULATED
#include "emulator.hpp"
#endif

// The machine's last GPU, which is the second of the emulator's; and what frameworks need of one.

namespace strew::testing {
namespace {

Device last_gpu() { return {Device::Kind::cuda, static_cast<int>(cuda_devices().size()) - 1}; }

// Numbers in the memory of a GPU, which is used through its default stream.
class Numbers {
 public:
  Numbers(Device device, const std::vector<std::int64_t>& values)
      : memory_(device.id, values.size() * sizeof(std::int64_t), nullptr),
        view(memory_.data(), DType::int64, {std::ssize(values)}, {8}, device) {
    cuda::upload(view, View(values.data(), DType::int64, view.shape), nullptr);
  }

  [[nodiscard]] std::vector<std::int64_t> read() const {
    const cuda::OnDevice current(view.device.id);
    std::vector<std::int64_t> values(view.shape[0]);
    cuda::download(values.data(), view.data, values.size() * sizeof(std::int64_t), nullptr);
    return values;
  }

 private:
  cuda::StreamMemory memory_;

 public:
  MutableView view;
};

// It checks its index, makes a plan and takes scratch.
void multiply_on(Device device) {
  const Numbers x(device, {1, 2, 3});
  const Numbers index(device, {2, 0, 2});
  const Numbers factors(device, {5, 7, 11});
  scatter(x.view, x.view, index.view, factors.view, Op::mul);
  scatter(x.view, x.view, Plan(index.view, 3), factors.view, Op::mul);
  expect(x.read() == std::vector<std::int64_t>{49, 2, 9075});
}

const Test kCurrentDevice("a_call_on_the_last_device_keeps_the_current_one", [] {
  succeed(cudaSetDevice(0));
  multiply_on(last_gpu());
  int current = -1;
  succeed(cudaGetDevice(&current));
  expect(current == 0);
});

const Test kFreshThread("a_call_leaves_a_fresh_thread_without_a_device_context", [] {
#ifdef STREW_EMULATED
  emulator::has_context(0) = false;
#endif
  std::async(std::launch::async, [] {
    multiply_on(last_gpu());
    expect(cuda::current_context() == nullptr);
  }).get();
#ifdef STREW_EMULATED
  expect(!emulator::has_context(0));  // not even as the thread ended
#endif
});

const Test kManaged("managed_memory_is_on_its_own_device_whatever_dlpack_says", [] {
  const cuda::OnDevice current(last_gpu().id);
  void* memory = nullptr;
  succeed(cudaMallocManaged(&memory, 8));
  strew_tensor tensor{};
  tensor.data = memory;
  tensor.dtype = {STREW_CODE_INT, 64, 1};
  // With one GPU, only a wrong id can show that the runtime was asked.
  tensor.device = {STREW_DEVICE_CUDA_MANAGED, last_gpu().id == 0 ? 1 : 0};
  const Device found = c_api::to_view(&tensor, "x").device;
  succeed(cudaFree(memory));
  expect(found == last_gpu());
});

const Test kUploads("an_upload_to_a_device_keeps_its_values_even_in_a_graph", [] {
  for (const std::size_t count : {1, 500, 501, 9000}) {
    std::vector<std::int64_t> values(count);
    std::iota(values.begin(), values.end(), -3);
    expect(Numbers(last_gpu(), values).read() == values);

    const Numbers numbers(kGpu, std::vector<std::int64_t>(count));
    cuda::finish(kGpu, nullptr);
    const Stream stream;
    std::vector<std::int64_t> passing = values;
    const Graph graph(stream, [&] {
      cuda::upload(numbers.view, View(passing.data(), DType::int64, numbers.view.shape),
                   stream.get());
    });
    std::ranges::fill(passing, 0);
    graph.launch();
    cuda::follow(kGpu, stream.get(), nullptr);
    expect(numbers.read() == values);
  }
});

// A block of which only some threads saw the word would read rows that the others never staged.
const Test kRacingRefusal("a_device_stays_sound_while_another_stream_sets_the_status_word", [] {
  for (const Op op : {Op::set, Op::add}) {
    const Rows rows{.op = op, .updates = kEmulated ? 300 : 1 << 20, .hot_percent = 60};
    Case expected = rows.make();
    Case actual = rows.make();
    OnGpu gpu(actual);
    gpu.use_status();
    Call call(gpu.request);
    const Stream other;
    for (int round = 0; round < (kEmulated ? 2 : 200); ++round) {
      call.run();
      succeed(cudaMemsetAsync(gpu.request.options.index_status, round % 2, 1, other.get()));
    }
    succeed(cudaStreamSynchronize(other.get()));
    gpu.set_status(0);
    gpu.upload();
    call.run();
    gpu.download();
    expect_reference_bits(expected, actual);
  }
});

#ifdef STREW_EMULATED
const Test kNoPools("a_device_without_memory_pools_serves_calls_and_plans", [] {
  emulator::machine.has_memory_pools = false;
  const std::shared_ptr<void> restore(nullptr, [](void*) { emulator::machine = {}; });
  multiply_on(last_gpu());
});
#endif

}  // namespace
}  // namespace strew::testing
