#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <utility>

#include "cuda_runtime.h"

// A block's threads are fibres, which change places at barriers. ThreadSanitizer is told that only
// barriers and the ends of blocks order them. This file itself is never instrumented.

#ifdef __clang_analyzer__  // clang-tidy comes without the sanitizers' headers
#undef STREW_EMULATOR_TSAN
#endif
#ifdef STREW_EMULATOR_TSAN
#include <sanitizer/tsan_interface.h>
#endif

dim3 gridDim, blockDim, blockIdx, threadIdx;

namespace emulator {
namespace {

#ifdef STREW_EMULATOR_TSAN
constexpr bool kFindsRaces = true;
void* new_identity() { return __tsan_create_fiber(0); }
void* own_identity() { return __tsan_get_current_fiber(); }
void become(void* identity) { __tsan_switch_to_fiber(identity, __tsan_switch_to_fiber_no_sync); }
void publish(void* channel) { __tsan_release(channel); }
void receive(void* channel) { __tsan_acquire(channel); }
#else
constexpr bool kFindsRaces = false;
void* new_identity() { return nullptr; }
void* own_identity() { return nullptr; }
void become(void* /*identity*/) {}
void publish(void* /*channel*/) {}
void receive(void* /*channel*/) {}
#endif

constexpr std::size_t kStackBytes = 1 << 17;

struct Fibre {
  ucontext_t context{};
  std::jmp_buf place{};
  bool has_place = false;
  void* identity = nullptr;
  std::unique_ptr<char[]> stack;
  bool finished = true;
};

Fibre scheduler;
std::deque<Fibre> fibres;
Fibre* running = nullptr;
const std::function<void()>* body = nullptr;
bool votes = false;
bool outcome = false;
// Fibres publish on the first and the scheduler on the second, so none hears another too early.
char arrivals = 0;
char departures = 0;
std::mt19937 shuffler(1);

[[noreturn]] void diverged() {
  std::fputs("emulator: some of a block's threads skipped a barrier\n", stderr);
  std::abort();
}

// A jump saves the system call of `swapcontext`, but ThreadSanitizer cannot follow it.
void switch_between(Fibre& from, Fibre& to) {
  become(to.identity);
  if constexpr (kFindsRaces) {
    swapcontext(&from.context, &to.context);
  } else if (_setjmp(from.place) == 0) {
    from.has_place = true;
    if (to.has_place) _longjmp(to.place, 1);
    setcontext(&to.context);
  }
}

void yield() {
  publish(&arrivals);
  switch_between(*running, scheduler);
  receive(&departures);
}

void fibre_main() {
  receive(&departures);
  for (;;) {
    (*body)();
    running->finished = true;
    yield();
  }
}

void add_fibre() {
  Fibre& fibre = fibres.emplace_back();
  fibre.identity = new_identity();
  fibre.stack.reset(new char[kStackBytes]);
  getcontext(&fibre.context);
  fibre.context.uc_stack = {fibre.stack.get(), 0, kStackBytes};
  makecontext(&fibre.context, fibre_main, 0);
}

// Runs a thread up to its next barrier; true if it ended instead.
bool resume(unsigned thread) {
  running = &fibres[thread];
  running->finished = false;
  switch_between(scheduler, *running);
  return std::exchange(running, nullptr)->finished;
}

// Shared memory is of no use without a barrier, so only a block that had one can leave values
// there.
thread_local bool is_shared_memory_used = true;

void poison_shared_memory() {
  if (kFindsRaces || !std::exchange(is_shared_memory_used, false)) return;
  std::memset(shared_memory().data(), kRubbish, shared_memory().size());
}

void run_block(std::vector<unsigned>& threads) {
  poison_shared_memory();
  for (bool first_round = true, finished = false; !finished; first_round = false) {
    if (!first_round) is_shared_memory_used = true;
    std::ranges::shuffle(threads, shuffler);
    outcome = std::exchange(votes, false);
    publish(&departures);
    threadIdx.x = threads[0];
    finished = resume(threads[0]);
    if (first_round && between_threads) between_threads();
    for (std::size_t i = 1; i < threads.size(); ++i) {
      threadIdx.x = threads[i];
      if (first_round && finished && !kFindsRaces) {
        (*body)();  // the block has no barrier, so this is the same and far cheaper
      } else if (resume(threads[i]) != finished) {
        diverged();
      }
    }
    receive(&arrivals);
  }
}

std::vector<unsigned> shuffled_range(unsigned count) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0U);
  std::ranges::shuffle(numbers, shuffler);
  return numbers;
}

}  // namespace

std::span<std::byte> shared_memory() {
  const auto address = [](std::byte& mark) { return reinterpret_cast<std::uintptr_t>(&mark); };
  return {&shared_begin, address(shared_end) - address(shared_begin)};
}

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread) {
  scheduler.identity = own_identity();
  while (fibres.size() < threads) add_fibre();
  body = &thread;
  gridDim.x = blocks;
  blockDim.x = threads;
  std::vector<unsigned> order = shuffled_range(threads);
  for (const unsigned block : shuffled_range(blocks)) {
    blockIdx.x = block;
    run_block(order);
    if (between_blocks) between_blocks();
  }
}

bool barrier(bool vote) {
  if (running == nullptr) diverged();
  votes = votes || vote;
  yield();
  return outcome;
}

}  // namespace emulator
