#include "threads.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "backends/cpu/threads/pool.hpp"
#include "base/fork.hpp"
#include "strew/runtime.hpp"

// PyTorch's threads, through two functions of its stable C interface that Python has looked up.

namespace strew::python {
namespace {

// In a forked child OpenMP would wait for ever for the parent's threads, so strew uses its own.
bool is_forked = false;

class TorchThreads final : public Executor {
 public:
  TorchThreads(std::uintptr_t parallel_for, std::uintptr_t get_num_threads)
      : parallel_for_(std::bit_cast<ParallelFor>(parallel_for)),
        get_num_threads_(std::bit_cast<GetNumThreads>(get_num_threads)) {}

  [[nodiscard]] int concurrency() const override {
    std::uint32_t threads = 1;
    get_num_threads_(&threads);
    return std::min(static_cast<int>(threads), get_num_threads());
  }

  void parallel_for(int count, Task task, void* context) noexcept override {
    if (is_forked) return cpu::default_pool(count).parallel_for(count, task, context);
    struct Loop {
      Task task;
      void* context;
    } loop{task, context};
    const Range range = [](std::int64_t begin, std::int64_t end, void* shared) {
      const auto [body, state] = *static_cast<const Loop*>(shared);
      for (std::int64_t i = begin; i < end; ++i) body(state, static_cast<int>(i));
    };
    ++loops_;
    // The status only reports what a task has thrown, and tasks do not throw.
    parallel_for_(0, count, 1, range, &loop);
  }

  // OpenMP's threads spin for milliseconds, and PyTorch gives them loops as brief itself.
  [[nodiscard]] bool is_awake() noexcept override { return !is_forked; }

  [[nodiscard]] std::int64_t loops() const { return loops_; }

 private:
  using Range = void (*)(std::int64_t begin, std::int64_t end, void* context);
  using ParallelFor = std::int32_t (*)(std::int64_t begin, std::int64_t end, std::int64_t grain,
                                       Range range, void* context);
  using GetNumThreads = std::int32_t (*)(std::uint32_t* threads);

  ParallelFor parallel_for_;
  GetNumThreads get_num_threads_;
  std::atomic<std::int64_t> loops_{0};
};

}  // namespace

Executor* read_executor(nb::handle executor) {
  return executor.is_none() ? nullptr : nb::cast<TorchThreads*>(executor);
}

void bind_torch_threads(nb::module_& module) {
  run_in_forked_children([] { is_forked = true; });
  nb::class_<TorchThreads>(module, "Executor")
      .def(nb::init<std::uintptr_t, std::uintptr_t>())
      .def_prop_ro("loops", &TorchThreads::loops, "The parallel loops that it has run.");
}

}  // namespace strew::python
